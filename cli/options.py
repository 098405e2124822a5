"""Options that several commands share."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from scheffe.pipeline.settings import Strict, several_values
from scheffe.storage.report import Document

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


@contextmanager
def _logging() -> Iterator[None]:
    """Print scheffe's log on standard error."""
    logger, handler = logging.getLogger("scheffe"), logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)


output = click.option("-o", "--output", required=True, metavar="OUT", help="The Zarr store to write.")
scheduler = click.option(
    "--scheduler", metavar="ADDRESS", help="A Dask scheduler to run on, not local threads."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
verbose = click.option(
    "--verbose",
    is_flag=True,
    expose_value=False,
    callback=lambda context, option, value: value and context.with_resource(_logging()),
    help="Say why each further pass over the rows is taken.",
)
group = click.option(
    "--group",
    "groups",
    multiple=True,
    metavar="NAME",
    help="Only this group: A, or A,B with two keys. Repeatable.",
)
column = click.option(
    "-c", "--column", "columns", multiple=True, metavar="COL", help="Only this column, or its marginal."
)
method = click.option("--method", metavar="NAME", help="Of several methods in the store, this one.")


def settings(model: type[Strict]) -> Decorator:
    """An option for each field of a model of settings, which checks their values."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for name, field in reversed(model.model_fields.items()):
            flags = ["-c", "--column", "--columns"] if name == "columns" else [f"--{name.replace('_', '-')}"]
            several = any(getattr(each, "func", None) is several_values for each in field.metadata)
            text = f"{field.description} Repeatable." if several else field.description
            kind: Document = (
                {"is_flag": True, "default": None}
                if field.annotation is bool
                else {"multiple": several, "metavar": name.upper()}
            )
            command = click.option(*flags, name, help=text, **kind)(command)
        return command

    return decorate


def given(options: Document) -> Document:
    """The options that the user gave."""
    return {name: value for name, value in options.items() if value not in (None, ())}
