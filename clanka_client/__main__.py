from clanka_client.cli import main

main()
