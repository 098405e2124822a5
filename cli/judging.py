"""Commands that set a store beside another, beside other rows, or beside a law."""

from typing import Any

import click

import scheffe
from scheffe.cli import options
from scheffe.cli.bars import showing_progress
from scheffe.estimators.errors import LimitPassed
from scheffe.pipeline.display.text import alarms_text
from scheffe.pipeline.settings import Reading


@click.command()
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@click.option(
    "--fail-above",
    type=click.FloatRange(0, 2),
    metavar="L1",
    help="Exit with 3 if the distance is surely past this.",
)
@click.option(
    "--fail-ratio", type=float, metavar="RATIO", help="Exit with 3 if a quantile's ratio is surely past this."
)
@click.option(
    "--fail-rows",
    type=(float, float),
    metavar="LEAST MOST",
    help="Exit with 3 if the ratio of the rows is outside these.",
)
@click.option(
    "--limit",
    multiple=True,
    type=(str, float, click.Choice(["below", "above"]), str),
    metavar="COL P below|above X",
    help="Exit with 3 if this quantile of B is surely not so. Repeatable.",
)
@click.option(
    "--allow",
    multiple=True,
    metavar="KIND",
    help='With any limit, every serious change exits with 3, but for these kinds, such as "new groups".',
)
@click.option(
    "--quantile",
    multiple=True,
    type=float,
    metavar="P",
    help="A quantile to take the ratio of. Default: 0.9, 0.99, 0.999.",
)
@click.option("-o", "--output", metavar="FIGURE", help="Draw the difference in a .png, .svg or .pdf file.")
@options.group
@options.column
@options.as_json
def compare(
    first: str,
    second: str,
    quantile: tuple[float, ...],
    limit: tuple[tuple[str, float, str, str], ...],
    output: str | None,
    groups: tuple[str, ...],
    columns: tuple[str, ...],
    as_json: bool,
    **limits: Any,
) -> None:
    """Say what changed from one store to another, beyond noise, and why.

    \b
    Example:
      scheffe compare usual.zarr 14.zarr
      scheffe compare january.zarr july.zarr --fail-above 0.1 -o change.png
    """
    from scheffe.cli import printing
    from scheffe.pipeline.analysis.comparing import narrowed_pair
    from scheffe.pipeline.display.verdicts import comparison_tables
    from scheffe.pipeline.results.load import present

    a, b = map(
        present, narrowed_pair(scheffe.open(first).record, scheffe.open(second).record, groups, columns)
    )
    absolute = [{"column": name, "quantile": p, side: x} for name, p, side, x in limit]
    comparison = scheffe.compare(a, b, **options.given(limits | {"quantiles": quantile}), limit=absolute)
    if output is not None:
        from scheffe.pipeline.display.figures import save_figure

        save_figure(lambda figure: comparison.plot(figure, (first, second)), output)
    if as_json:
        printing.print_json(comparison.summary())
    else:
        printing.print_tables(comparison_tables(comparison.summary()))
    if comparison.alarms:
        raise LimitPassed(f"{second} has drifted: {alarms_text(comparison.alarms)}.")


@click.command()
@click.argument("store", metavar="OUT")
@click.option("--data", multiple=True, metavar="SOURCE", help="Held-out rows. Repeatable.")
@click.option(
    "--against",
    metavar="LAW",
    help='A law of scipy.stats, such as "gamma(3, scale=2)", or a test law\'s name.',
)
@options.settings(Reading)
@options.scheduler
@options.as_json
def evaluate(store: str, data: tuple[str, ...], as_json: bool, **settings: Any) -> None:
    """Judge a store by held-out rows, or against a known law.

    The rows are read as the store's own were, unless an option says otherwise.

    \b
    Example:
      scheffe evaluate january.zarr --data flights.parquet --where "month == 2"
    """
    from scheffe.cli import printing
    from scheffe.pipeline.display.verdicts import evaluation_tables

    with showing_progress():
        found = scheffe.evaluate(store, list(data) or None, **options.given(settings)).summary()
    if as_json:
        printing.print_json(found)
    else:
        printing.print_tables(evaluation_tables(found))
