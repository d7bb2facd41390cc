"""Lets `python -m baseline_rt` run the command line."""

from baseline_rt.cli.app import main

if __name__ == "__main__":
    main()
