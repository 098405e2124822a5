"""Commands that answer from a store."""

from typing import Any

import click

import scheffe
from scheffe.cli import options


@click.command()
@click.argument("store", metavar="OUT")
@options.group
@options.column
@options.method
@options.as_json
def show(
    store: str, groups: tuple[str, ...], columns: tuple[str, ...], method: str | None, as_json: bool
) -> None:
    """Say what was read and chosen, the error and the quantiles.

    \b
    Example:
      scheffe show delay.zarr
    """
    from scheffe.cli import printing
    from scheffe.pipeline.derived import narrowed
    from scheffe.pipeline.display.summary import describe

    result = narrowed(scheffe.open(store).record, groups, columns, method)
    if as_json:
        printing.print_json(describe(result))
    else:
        printing.print_result(result)


@click.command()
@click.argument("store", metavar="OUT")
@click.option("--pdf", multiple=True, metavar="X", help="The density at X. With several columns, X,Y.")
@click.option(
    "--cdf", multiple=True, metavar="X", help="P(value ≤ X). Several COL=X make one joint question."
)
@click.option(
    "--above", multiple=True, metavar="X", help="P(value > X). Several COL=X make one joint question."
)
@click.option("--quantile", multiple=True, type=float, metavar="P", help="The quantile at probability P.")
@click.option("--shortfall", multiple=True, type=float, metavar="P", help="The mean above the quantile at P.")
@click.option("--layer", multiple=True, nargs=2, metavar="A B", help="The mean of min((value − A)₊, B − A).")
@click.option("--sample", multiple=True, type=click.IntRange(0, 10**7), metavar="N", help="N random draws.")
@click.option("--share", multiple=True, metavar="LABEL", help="For text, a label's share.")
@click.option("--seed", default=0, type=click.IntRange(0), help="For --sample.")
@click.option("--given", multiple=True, metavar="CONDITION", help='Condition on, say, "loss > 1e5".')
@options.group
@options.column
@options.method
@options.as_json
def query(store: str, groups: tuple[str, ...], method: str | None, as_json: bool, **asked: Any) -> None:
    """Ask for probabilities, densities, quantiles, shortfalls, layers or draws.

    Each question can be repeated.

    \b
    Example:
      scheffe query delay.zarr --above 60 --quantile 0.5 --quantile 0.99
      scheffe query claims.zarr --above loss=1e5 --above alae=5e4
    """
    from scheffe.cli import printing
    from scheffe.pipeline.derived import narrowed
    from scheffe.pipeline.results.questions import Questions

    result = narrowed(scheffe.open(store).record, groups, (), method)
    answers = Questions(**asked).answers(result)
    if as_json:
        printing.print_json([answer.plain() for answer in answers])
    else:
        printing.print_answers(answers)


@click.command()
@click.argument("stores", nargs=-1, required=True, metavar="OUT [OTHER...]")
@click.option("-o", "--output", required=True, metavar="FIGURE", help="A .png, .svg or .pdf file.")
@click.option("--view", default="density", help="density, cdf, or survival for the upper tail.")
@click.option("--scale", default="auto", help="Of the columns' axes: auto, linear or log.")
@options.group
@options.column
@options.method
def plot(
    stores: tuple[str, ...],
    output: str,
    groups: tuple[str, ...],
    columns: tuple[str, ...],
    method: str | None,
    **style: str,
) -> None:
    """Draw one or more estimates.

    \b
    Example:
      scheffe plot delay.zarr -o delay.png
    """
    from scheffe.pipeline.derived import narrowed
    from scheffe.pipeline.display.figures import draw, save_figure

    named = [(store, narrowed(scheffe.open(store).record, groups, columns, method)) for store in stores]
    save_figure(lambda figure: draw(named, figure, **style), output)
