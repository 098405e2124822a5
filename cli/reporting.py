"""Commands that write a store's contents for others to read: as a page, or as a table."""

from dataclasses import replace
from pathlib import Path

import click

import scheffe
from scheffe.cli import options
from scheffe.cli.bars import showing_progress
from scheffe.estimators.errors import InputError
from scheffe.pipeline.display.text import printable

_stores = click.argument("stores", nargs=-1, required=True, metavar="STORE...")
_baseline = click.option("--baseline", metavar="STORE", help="The store to compare with.")


@click.command()
@_stores
@_baseline
@click.option("-o", "--output", required=True, metavar="PAGE.html", help="The page to write.")
def report(stores: tuple[str, ...], baseline: str | None, output: str) -> None:
    """Write one page that needs no network: the verdict, then each column.

    Of several stores, the last is judged, and all are shown over time.

    \b
    Example:
      scheffe report 14.zarr --baseline usual.zarr -o drift.html
    """
    with showing_progress():
        verdict = scheffe.report(stores, output, baseline=baseline)
    click.echo(printable(f"Wrote {output}: {verdict}"))


@click.command()
@_stores
@click.option("--quantile", multiple=True, type=float, metavar="P", help="Default: nine, from 0.01 to 0.999.")
@click.option("--above", multiple=True, metavar="X", help="P(value > X). COL=X is for one column.")
@_baseline
@click.option("-o", "--output", required=True, metavar="TABLE", help="A .parquet or .csv file.")
@options.group
@options.column
def export(
    stores: tuple[str, ...],
    quantile: tuple[float, ...],
    above: tuple[str, ...],
    baseline: str | None,
    output: str,
    groups: tuple[str, ...],
    columns: tuple[str, ...],
) -> None:
    """Write a tidy table of quantiles, probabilities, intervals and verdicts.

    The verdicts are those that a job stored, or those against --baseline.

    \b
    Example:
      scheffe export results/*.zarr --quantile 0.99 --above latency_ms=300 -o latency.parquet
    """
    from scheffe.pipeline.analysis.comparing import compare_records, narrowed_pair
    from scheffe.pipeline.derived import narrowed
    from scheffe.pipeline.display import tidy
    from scheffe.storage.outputs import check_output, write_file
    from scheffe.storage.report import DriftVerdict

    suffix, before = check_output(output, tidy.SUFFIXES), baseline and scheffe.open(baseline).record

    def read(store: str) -> tidy.Exported:
        record = scheffe.open(store).record
        if str(Path(output).resolve()) in {file.real_path for file in record.provenance.files}:
            raise InputError(f"{output} holds the rows that {store} was fitted from, so it is left alone.")
        verdict = None
        if before:
            verdict = DriftVerdict(
                baseline, (), compare_records(*narrowed_pair(before, record, groups, columns)).summary()
            )
        return tidy.Exported(store, replace(narrowed(record, groups, columns), report=record.report), verdict)

    thresholds = [(name or None, x) for name, _, x in (text.rpartition("=") for text in above)]
    with showing_progress():
        table = tidy.tidy_table(map(read, stores), tidy.asked(quantile or None)._replace(above=thresholds))
    write_file(output, tidy.table_file(table, suffix))
    click.echo(printable(f"Wrote {output}: {len(table):,} rows"))
