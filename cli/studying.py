"""Commands about risk: measured on known laws, and bounded by theory."""

from typing import Any

import click

import scheffe
from scheffe.cli import options
from scheffe.cli.bars import showing_progress
from scheffe.estimators.errors import InputError
from scheffe.pipeline.display.text import printable


@click.command()
@click.argument("file", metavar="STUDY.toml")
def study(file: str) -> None:
    """Measure the L1 risk of methods on known laws, as a Prefect flow on Dask.

    The file lists `laws`, `methods`, `rows` and `repeats`. A stopped study goes on where it left off.

    \b
    Example:
      scheffe study examples/study.toml
    """
    from scheffe.cli.printing import print_tables
    from scheffe.pipeline.studies.settings import read_study
    from scheffe.pipeline.studies.summary import tables

    design = read_study(file)
    from scheffe.flows.study import study_here

    with showing_progress():
        risks = study_here(file)
    print_tables(tables(risks))
    cases = (
        f"{risks.measured:,} cases measured, {risks.keys.size - risks.measured:,} kept from an earlier run"
    )
    click.echo("\n" + printable(f"Wrote {design.output} and {design.plot}: {cases}"))


@click.command()
@click.argument("store", metavar="[OUT]", required=False)
@click.option(
    "--class",
    "densities",
    metavar="C",
    help="decreasing, lipschitz, holder or mixture. No rows suffice for bounded, smooth or normal-mixture.",
)
@click.option("--rows", type=float, metavar="N", help="Bound the L1 risk at this many rows.")
@click.option("--error", type=float, metavar="E", help="Bound the rows that this L1 risk needs.")
@click.option("--peak", type=float, metavar="B", help="For decreasing: a bound on the density.")
@click.option("--columns", type=int, metavar="D", help="For decreasing: how many columns. Default: 1.")
@click.option("--slope", type=float, metavar="C", help="For lipschitz: the most that it changes per unit.")
@click.option("--smoothness", type=float, metavar="B", help="For holder: s + α, for s derivatives.")
@click.option("--constant", type=float, metavar="C", help="For holder: the last changes by at most C·|dx|^α.")
@click.option("--upper", type=float, metavar="X", help="For those three: the support is [0, X]. Default: 1.")
@click.option("--components", type=int, metavar="K", help="For mixture: how many densities are mixed.")
@options.group
@options.as_json
def plan(
    store: str | None, densities: str | None, groups: tuple[str, ...], as_json: bool, **asked: Any
) -> None:
    """Say how many rows an error needs.

    For a class of densities, these are minimax bounds. For a store, it is the rows that halve its error.

    \b
    Example:
      scheffe plan --class decreasing --peak 20 --rows 1e6
      scheffe plan --class lipschitz --slope 10 --error 0.01
      scheffe plan delay.zarr
    """
    from scheffe.cli import printing
    from scheffe.pipeline.analysis import planning
    from scheffe.pipeline.derived import narrowed, numeric
    from scheffe.pipeline.display.tables import Table

    plans: dict[str, planning.Plan | planning.Halving]
    if densities is not None and store is None and not groups:
        plans, grouped = {"": planning.plan_class(densities, options.given(asked))}, False
    elif densities is None and store is not None and not options.given(asked):
        result = numeric(narrowed(scheffe.open(store).record, groups, ()), "plan")
        names, grouped = result.names, result.grouped
        with showing_progress():
            plans = {
                names[label] if grouped else "": each for label, each in planning.halvings(result).items()
            }
    else:
        raise InputError("Give either a store, or --class with --rows or --error. See `scheffe plan --help`.")
    if as_json:
        plain = {name: each.plain() for name, each in plans.items()}
        printing.print_json({"groups": plain} if grouped else plain[""])
    else:
        printing.print_tables(Table(name, (), each.facts()) for name, each in plans.items())
