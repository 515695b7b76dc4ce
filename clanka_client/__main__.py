"""Runs the `clanka` command."""

import sys


def main() -> None:
    # A hook runs on every prompt, so it skips click, which is slow to load and would set the exit status.
    if sys.argv[1:2] == ["hook"] and not {"-h", "--help"} & set(sys.argv):
        from clanka_client.notebook.hook import run

        run(sys.argv[2:])
    else:
        from clanka_client.cli import clanka

        clanka(prog_name="clanka")


if __name__ == "__main__":
    main()
