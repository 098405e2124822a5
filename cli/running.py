"""Commands that run Prefect flows."""

from pathlib import Path

import click

from scheffe.cli.bars import showing_progress


@click.command()
@click.argument("job", metavar="JOB.toml")
def run(job: str) -> None:
    """Run a job file once, as a Prefect flow.

    With no Prefect server configured, a temporary one starts, which takes some ten seconds.

    \b
    Example:
      scheffe run examples/delays.toml
    """
    from scheffe.cli.printing import print_written
    from scheffe.pipeline.job import read_job
    from scheffe.pipeline.summary import describe

    output = read_job(job).output
    from scheffe.flows.fitting import run_here

    with showing_progress():
        result = run_here(job)
    print_written(describe(result), output)


@click.command()
@click.option("-o", "--output", default="scheffe-demo", metavar="DIR", help="Default: scheffe-demo.")
@click.option("--rows", default=10_000_000, type=click.IntRange(1000), help="Default: ten million.")
def demo(output: str, rows: int) -> None:
    """Run the whole pipeline on a generated table whose law is known.

    \b
    Example:
      scheffe demo -o demo
    """
    from scheffe.cli.printing import print_tables
    from scheffe.flows.demo import run_demo

    with showing_progress():
        tables = run_demo(Path(output), rows)
    print_tables(tables)
