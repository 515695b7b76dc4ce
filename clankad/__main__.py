"""Runs the daemon as `python -m clankad`."""

from clankad.app import main

main()
