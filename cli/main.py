"""The `scheffe` command. Each subcommand imports what it needs when it runs, so that `--help` is quick."""

import gc
import logging
import os
import sys

import click

from scheffe import __version__
from scheffe.cli import fitting, judging, reading, reporting, rows, running, studying
from scheffe.estimators.errors import InputError, LimitPassed
from scheffe.pipeline.display.text import printable


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="scheffe")
def commands() -> None:
    """Estimate the distribution of columns in a table of any size.

    \b
    Example:
      scheffe fit flights.parquet -c dep_delay -o delay.zarr
      scheffe query delay.zarr --above 60
      scheffe profile flights.parquet -o flights.zarr
    """


for module in (fitting, judging, reading, reporting, rows, running, studying):
    for command in vars(module).values():
        if isinstance(command, click.Command):
            commands.add_command(command)


def program() -> None:
    """The installed command: `main`, with the garbage collector and OpenBLAS set for a short process.

    Its imports make some 300,000 objects that live to the end, and Python's collector would walk them time
    and again, and once more at exit.
    """
    gc.set_threshold(50_000)
    # Our matrices are small, so OpenBLAS's threads would only spin on the cores that Dask needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        main()
    finally:
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0 when done, 2 for bad arguments or input, 3 for a limit passed, and 1 for anything else."""
    # It logs a traceback for each error that it then raises.
    logging.getLogger("gcsfs").setLevel(logging.CRITICAL)
    try:
        commands(arguments, prog_name="scheffe")
    except (InputError, LimitPassed, OSError) as error:
        click.echo(f"Error: {printable(str(error))}", err=True)
        sys.exit(3 if isinstance(error, LimitPassed) else 2 if isinstance(error, InputError) else 1)
