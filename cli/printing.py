"""Results on standard output."""

import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import click

from scheffe.pipeline.display.text import printable

if TYPE_CHECKING:
    from scheffe.pipeline.display.tables import Table
    from scheffe.pipeline.results.questions import Answer
    from scheffe.storage.record import AnyRecord


def print_json(document: Any) -> None:
    click.echo(json.dumps(document, indent=2, allow_nan=False))


def print_written(record: "AnyRecord", output: str, as_json: bool = False) -> None:
    """Say that a store was written, and what it holds."""
    from scheffe.pipeline.display.summary import describe
    from scheffe.pipeline.display.verdicts import written

    if as_json:
        print_json(describe(record))
    else:
        click.echo("\n".join(written(record, output)))


def print_result(result: "AnyRecord") -> None:
    """Print the tables of `show`."""
    from scheffe.pipeline.display.report import report

    print_tables(report(result, sketch=True))


def print_tables(tables: Iterable["Table"]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 250
    for index, (title, header, rows) in enumerate(tables):
        table = Table(
            box=box.SIMPLE_HEAD if header else None, show_header=bool(header), show_edge=False, pad_edge=False
        )
        for name in header or [""] * len(rows[0]):
            table.add_column(Text(printable(name)), overflow="fold")
        for row in rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        with console.capture() as captured:
            console.print(*([Text(printable(title), "bold")] if title else []), table)
        click.echo(("\n" if index else "") + "\n".join(line.rstrip() for line in captured.get().splitlines()))


def print_answers(answers: Sequence["Answer"]) -> None:
    """Print the answers of `query`, each after its group's name if there are groups."""
    for answer in answers:
        group = "" if answer.group is None else f"{printable(answer.group)}\t"
        if answer.question == "sample":
            click.echo("".join(f"{group}{line}\n" for line in answer.text.splitlines()), nl=False)
        else:
            warning = "" if answer.warning is None else f"  Note: {answer.warning}."
            click.echo(f"{group}{printable(answer.question)} = {answer.text}{warning}")
