"""Commands that run Prefect flows."""

from collections.abc import Callable
from datetime import date, datetime
from pathlib import Path
from typing import TypeVar
from zoneinfo import ZoneInfo

import click

from scheffe.cli.bars import showing_progress
from scheffe.estimators.errors import InputError
from scheffe.pipeline.display.text import printable

_Command = TypeVar("_Command", bound=Callable[..., None])


def _as_day(context: click.Context, option: click.Parameter, value: datetime | None) -> date | None:
    # A job looks at the days on either side of its own.
    if value is not None and value.date() in (date.min, date.max):
        raise click.BadParameter(f"{value.date()} is at the very end of the calendar. Check the year.")
    return None if value is None else value.date()


def _day_option(flag: str, name: str, text: str) -> Callable[[_Command], _Command]:
    return click.option(
        flag, name, type=click.DateTime(["%Y-%m-%d"]), metavar="DAY", callback=_as_day, help=text
    )


def _day_options(command: _Command) -> _Command:
    """Give a command --date, --from and --to. Help lists the last that is added first."""
    command = _day_option("--to", "last", "The last day of the range, which is run too.")(command)
    command = _day_option("--from", "first", "Run each day from this one to --to, in order.")(command)
    return _day_option("--date", "day", "Run as if on this day, such as 2024-03-01.")(command)


def _range(job: str, day: date | None, first: date | None, last: date | None) -> list[date] | None:
    """The days of --from and --to, or `None` if neither is given."""
    if first is None and last is None:
        return None
    if day is not None:
        raise InputError("Give either --date for one day, or --from and --to for a range.")
    if first is None or last is None:
        raise InputError("A range needs both --from and --to. For one day, give --date.")
    from scheffe.flows.backfills import days_between

    return days_between(job, first, last)


def _tell(line: str) -> None:
    click.echo(printable(line), err=True)


@click.command()
@click.argument("job", metavar="JOB.toml")
@_day_options
def run(job: str, day: date | None, first: date | None, last: date | None) -> None:
    """Run a job file as a Prefect flow: once, or for each day of a range.

    With no Prefect server configured, a temporary one starts, which takes some ten seconds. In a range, a
    day that drifts or has bad input does not stop the later ones.

    \b
    Example:
      scheffe run examples/delays.toml
      scheffe run examples/latency.toml --from 2024-03-02 --to 2024-03-04
    """
    from scheffe.cli.printing import print_written
    from scheffe.pipeline.jobs.job import read_job

    days = _range(job, day, first, last)
    today = datetime.now(ZoneInfo(read_job(job).timezone)).date()
    from scheffe.flows.backfills import each_day
    from scheffe.flows.fitting import running_here

    with running_here(job) as run_flow:

        def run_day(day: date) -> None:
            with showing_progress():
                result = run_flow(day)
            print_written(result, read_job(job, day).output)

        if days is None:
            run_day(day or today)
        else:
            # A lost cluster or bucket would fail the later days too, each after its retries.
            each_day(days, run_day, _tell, stop_at_fault=True)


@click.command()
@click.argument("jobs", nargs=-1, required=True, metavar="JOB.toml...")
def serve(jobs: tuple[str, ...]) -> None:
    """Register job files on a Prefect server, and run them on their schedules.

    The server is the one at PREFECT_API_URL. One job's runs go one at a time, the earliest day first. It
    serves until it is stopped, and the next `serve` repeats any run that the stop cut short.

    \b
    Example:
      scheffe serve jobs/*.toml
    """
    from scheffe.flows import serving

    serving.serve(jobs, _tell)


@click.command()
@click.argument("job", metavar="JOB.toml")
@click.option("--wait", is_flag=True, help="Follow the runs, and exit with their status.")
@_day_options
def submit(job: str, wait: bool, day: date | None, first: date | None, last: date | None) -> None:
    """Start a run of a served job, or one for each day of a range, and print the links.

    \b
    Example:
      scheffe submit jobs/latency.toml --wait
      scheffe submit jobs/latency.toml --from 2024-03-02 --to 2024-03-04
    """
    days = _range(job, day, first, last)
    from scheffe.flows import submitting

    runs = submitting.submit(job, days or [day], click.echo)
    if not wait:
        return
    if days is None:
        submitting.follow(runs[0], _tell)
    else:
        submitting.follow_days(dict(zip(days, runs, strict=True)), _tell)


@click.command()
@click.option("-o", "--output", default="scheffe-demo", metavar="DIR", help="Default: scheffe-demo.")
@click.option("--rows", default=10_000_000, type=click.IntRange(1000), help="Default: ten million.")
def demo(output: str, rows: int) -> None:
    """Run the whole pipeline on generated tables, and write a page on one that drifted.

    \b
    Example:
      scheffe demo -o demo
    """
    from scheffe.cli.printing import print_tables
    from scheffe.flows.demo import run_demo

    with showing_progress():
        tables = run_demo(Path(output), rows)
    print_tables(tables)
