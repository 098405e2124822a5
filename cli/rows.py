"""Commands that put a store to work on rows."""

from typing import Any

import click

import scheffe
from scheffe.cli import options
from scheffe.cli.bars import showing_progress
from scheffe.cli.printing import print_json
from scheffe.estimators.words import counted
from scheffe.pipeline.display.text import printable
from scheffe.pipeline.settings import Filtering, Scoring

rows_output = click.option(
    "-o",
    "--output",
    required=True,
    metavar="ROWS",
    help="A .parquet file to write, or else a folder of them.",
)


def _opened(store: str, groups: tuple[str, ...], columns: tuple[str, ...], method: str | None) -> Any:
    """A store's result, narrowed to the groups, columns and method that the options name."""
    from scheffe.pipeline.derived import narrowed
    from scheffe.pipeline.results.load import present

    return present(narrowed(scheffe.open(store).record, groups, columns, method))


def _report(rows: int, output: str, as_json: bool) -> None:
    if as_json:
        print_json({"output": output, "rows": rows})
    else:
        click.echo(printable(f"Wrote {output}: {counted(rows, 'row')}"))


@click.command()
@click.argument("store")
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@rows_output
@options.settings(Scoring)
@options.group
@options.column
@options.method
@options.scheduler
@options.as_json
def score(
    store: str,
    sources: tuple[str, ...],
    output: str,
    groups: tuple[str, ...],
    columns: tuple[str, ...],
    method: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Write each row's log density, and the probability of a less likely row.

    \b
    Example:
      scheffe score usual.zarr today --keep id --lowest 1000 -o odd.parquet
    """
    with showing_progress():
        rows = scheffe.score(
            _opened(store, groups, columns, method), list(sources), output=output, **options.given(settings)
        )
    _report(rows, output, as_json)


@click.command()
@click.argument("store")
@click.option("-n", "rows", required=True, metavar="N", help="The number of rows, such as 1000000 or 1e6.")
@click.option("--seed", default=0, help="The same store, N and seed give the same rows.")
@rows_output
@options.group
@options.column
@options.method
@options.scheduler
@options.as_json
def sample(
    store: str,
    rows: Any,
    output: str,
    groups: tuple[str, ...],
    columns: tuple[str, ...],
    method: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Write random rows, in the columns' own names and types. This is no guarantee of privacy.

    \b
    Example:
      scheffe sample usual.zarr -n 100000000 -o synthetic
    """
    with showing_progress():
        written = scheffe.sample(_opened(store, groups, columns, method), rows, output=output, **settings)
    _report(written, output, as_json)


@click.command()
@click.argument("store")
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@options.settings(Filtering)
@options.group
@options.column
@options.method
@options.scheduler
@options.as_json
def detect(
    store: str,
    sources: tuple[str, ...],
    groups: tuple[str, ...],
    columns: tuple[str, ...],
    method: str | None,
    scheduler: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Say which of a store's groups a whole sample came from.

    \b
    Example:
      scheffe detect by_carrier.zarr unknown.parquet
    """
    from scheffe.cli.printing import print_tables
    from scheffe.pipeline.display.tables import Table
    from scheffe.pipeline.rows.detection import detection

    with showing_progress():
        found = detection(
            _opened(store, groups, columns, method), list(sources), scheduler, options.given(settings)
        ).summary()
    if as_json:
        print_json(found)
        return
    facts = [("group", found["group"]), ("rows", f"{found['rows']:,}")]
    if found["warning"]:
        facts.append(("note", found["warning"]))
    scores = [(name, f"{own:.3g}") for name, own in found["scores"].items()]
    print_tables(
        [Table("", (), facts), Table("", ["group", "log-likelihood a row, less the winner's"], scores)]
    )
