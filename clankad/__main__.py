from clankad.app import main

main()
