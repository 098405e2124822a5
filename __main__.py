"""`python -m scheffe`."""

from scheffe.cli.main import program

if __name__ == "__main__":
    program()
