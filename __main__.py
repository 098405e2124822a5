"""`python -m scheffe`."""

from scheffe.cli.main import main

if __name__ == "__main__":
    main()
