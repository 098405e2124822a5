"""The tallies of whole tables, added up with no rows read."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from scheffe.estimators.column import Column, pooled_column
from scheffe.estimators.counting.merging import merged
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.errors import InputError
from scheffe.estimators.labels import Spellings, text_keys, too_many_groups, with_text
from scheffe.estimators.profiles.categories import CategoryTally
from scheffe.estimators.profiles.category_counting import finished, pooled_categories
from scheffe.estimators.profiles.table import (
    ColumnTally,
    TableTally,
    Unreadable,
    is_empty,
    most_table_groups,
    presence,
    table_width,
)


def merged_tables(parts: Sequence[TableTally], spellings: Spellings, lenient: bool = False) -> TableTally:
    """The tally of all the rows of some tables. Groups with one label are pooled.

    A column that a part lacks is missing in its rows, and one that a part could not read is unreadable. If
    `lenient`, such a part adds nothing to that column. Types that cannot be pooled raise `InputError`.
    """
    as_text = set[int]().union(*(text_keys(part.labels) for part in parts))
    parts = [part.relabelled(with_text(part.labels, as_text, spellings)) for part in parts]
    names = list(dict.fromkeys(name for part in parts for name in part.columns))
    whole = merged(lambda: [part.whole for part in parts], 0, {})
    if len(whole.labels) > (most := most_table_groups(len(names))):
        raise too_many_groups(most)
    texts = sum(any(isinstance(part.columns.get(name), CategoryTally) for part in parts) for name in names)
    columns: dict[str, ColumnTally] = {}
    for name in names:
        own = [part.columns.get(name) for part in parts]
        unreadable = [each for each in own if isinstance(each, Unreadable)]
        if unreadable and not (lenient and any(isinstance(each, Tally | CategoryTally) for each in own)):
            columns[name] = unreadable[-1]
            continue
        readable = [
            each
            if isinstance(each, Tally | CategoryTally)
            else _absent(part.whole, name, missing=not lenient)
            for each, part in zip(own, parts, strict=True)
        ]
        columns[name] = _merged_column(name, readable, table_width(len(names)), texts)
    return TableTally(whole, columns, reduce(add, (part.ranks for part in parts)))


def pooled_type(name: str, columns: Sequence[tuple[str, ColumnTally]]) -> Column | None:
    """The type that holds some columns, each given with a name for its table. It is `None` for text."""
    filled = [
        (title, each) for title, each in columns if not isinstance(each, Unreadable) and not is_empty(each)
    ]
    numbers = [(title, each.columns[0]) for title, each in filled if isinstance(each, Tally)]
    texts = [title for title, each in filled if isinstance(each, CategoryTally)]
    if numbers and texts:
        raise InputError(
            f'Column "{name}" is of kind {numbers[0][1].kind} in {numbers[0][0]} but text in {texts[0]}. '
            "Give them one type."
        )
    return None if texts else pooled_column(name, numbers)


def _absent(whole: Tally, name: str, missing: bool) -> Tally:
    """The tally of a column with no value, in which all of a table's rows are missing, or none."""
    skipped = np.zeros_like(whole.skipped)
    skipped[:, 0] = (whole.rows + whole.skipped.sum(axis=1)) * missing
    (cells,) = whole.marginals
    nothing = cells.where(np.zeros(len(cells), dtype=bool))
    return replace(whole, columns=(Column(name),), skipped=skipped, marginals=(nothing,), dependence=None)


def _merged_column(name: str, parts: Sequence[Tally | CategoryTally], width: int, texts: int) -> ColumnTally:
    column = pooled_type(name, [("a part", each) for each in parts])
    tallies = [replace(presence(each), columns=(column or Column(name, "integer"),)) for each in parts]
    total = merged(lambda: tallies, 0, {}, width)
    if column is not None:
        return total
    own = [each for each in parts if isinstance(each, CategoryTally) and not is_empty(each)]
    tally = pooled_categories(total, own, texts)
    return finished(replace(tally, identifier=all(each.identifier for each in own)))
