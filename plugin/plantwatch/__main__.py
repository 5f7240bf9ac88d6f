"""`python -m plantwatch`."""

from plantwatch.cli import main

if __name__ == "__main__":
    main()
