"""Commands that read rows and write a store."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

import scheffe
from scheffe.cli import options
from scheffe.cli.bars import showing_progress
from scheffe.cli.printing import print_written
from scheffe.pipeline.settings import Gone, MethodSettings, ProfileSettings, Settings, Updating

if TYPE_CHECKING:
    from scheffe.pipeline.results.load import AnyResult


def _write(make: Callable[[], "AnyResult"], output: str, as_json: bool) -> None:
    """Check the output, then make a result, store it and say so."""
    from scheffe.storage.backends import backend_at

    backend_at(output).check()
    with showing_progress():
        result = make()
    result.save(output)
    print_written(result.record, output, as_json)


@click.command()
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@options.output
@options.settings(Settings)
@options.scheduler
@options.verbose
@options.as_json
def fit(sources: tuple[str, ...], output: str, as_json: bool, **settings: Any) -> None:
    """Estimate the distribution of some columns.

    A SOURCE is a file, folder, glob or URL of Parquet, CSV, Zarr or .npy.

    \b
    Example:
      scheffe fit flights.parquet -c dep_delay --by carrier --where "month == 7" -o delay.zarr
    """
    _write(lambda: scheffe.fit(list(sources), **options.given(settings)), output, as_json)


@click.command()
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@options.output
@options.settings(ProfileSettings)
@options.scheduler
@options.verbose
@options.as_json
def profile(sources: tuple[str, ...], output: str, as_json: bool, **settings: Any) -> None:
    """Estimate every column of a table in one pass.

    Numbers and times get an estimate, text the shares of its labels, and pairs a table of ranks.

    \b
    Example:
      scheffe profile lake/day=2024-03-14 -o 14.zarr
    """
    _write(lambda: scheffe.profile(list(sources), **options.given(settings)), output, as_json)


@click.command()
@click.argument("store", metavar="OUT")
@options.output
@options.settings(MethodSettings)
@options.as_json
def refit(store: str, output: str, as_json: bool, **settings: Any) -> None:
    """Run another method on a store's counts, with no rows read.

    \b
    Example:
      scheffe refit delay.zarr --method kernel --bandwidth 2 -o kernel.zarr
    """
    _write(lambda: scheffe.refit(store, **options.given(settings)), output, as_json)


@click.command()
@click.argument("stores", nargs=-1, required=True, metavar="STORE...")
@options.output
@click.option(
    "--by",
    multiple=True,
    metavar="KEY",
    help='A key to keep. The others are pooled, and "" pools them all. Repeatable.',
)
@options.scheduler
@options.as_json
def merge(
    stores: tuple[str, ...], output: str, by: tuple[str, ...], scheduler: str | None, as_json: bool
) -> None:
    """Add up stores of different rows, with no rows read.

    \b
    Example:
      scheffe merge 0[1-7].zarr --by endpoint -o week.zarr
    """
    _write(lambda: scheffe.merge(stores, by=by or None, scheduler=scheduler), output, as_json)


@click.command()
@click.argument("store", metavar="OUT")
@click.argument("sources", nargs=-1, metavar="[SOURCE...]")
@click.option("--gone", metavar="keep|recount", help=Updating.model_fields["gone"].description)
@options.scheduler
@options.verbose
@options.as_json
def update(
    store: str, sources: tuple[str, ...], gone: Gone | None, scheduler: str | None, as_json: bool
) -> None:
    """Add the files that a store has not counted yet.

    It looks again where the store was fitted from, and at any SOURCE.

    \b
    Example:
      scheffe update latency.zarr lake/day=2024-03-02
    """
    with showing_progress():
        result = scheffe.update(store, sources, gone=gone, scheduler=scheduler)
    print_written(result.record, store, as_json)
