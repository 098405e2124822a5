"""The labels of groups: their order, their text, and how many there may be."""

from collections.abc import Iterable, Mapping

from scheffe.estimators.errors import InputError

Key = str | int | float | bool | None
"""A group's value in one `by` column. `None` is null."""
Label = Key | tuple[Key, ...]
"""A group's name: a tuple if there are several `by` keys, and `None` if there is none."""
Spellings = Mapping[tuple[int, Key], str]
"""How some keys were written before they were read as numbers, such as 07, by their place and value."""

MOST_LABELS = 100
"""The most labels that a column of text may have in a joint estimate."""
MOST_GROUPS = 100_000
"""The most groups in a fit of one column."""
MOST_JOINT_GROUPS = 5000
"""With several columns, each group has a dense table of counts and takes far longer to smooth."""
MOST_COPULA_GROUPS = 500
"""With many columns or text, each has a sample of its own and a search of a second or more."""


def too_many_groups(most: int = MOST_GROUPS) -> InputError:
    columns = "" if most == MOST_GROUPS else " for these columns"
    return InputError(
        f"`by` gives more than {most:,} groups, which is the limit{columns}. "
        "Use fewer or coarser keys, or choose some groups with a `where` filter."
    )


def keys_of(label: Label) -> tuple[Key, ...]:
    """A label's keys as a tuple, even if there is only one."""
    return label if isinstance(label, tuple) else (label,)


def label_of(keys: Iterable[Key]) -> Label:
    """The label of a group with these keys."""
    own = tuple(keys)
    return own if len(own) > 1 else own[0] if own else None


def text_keys(labels: Iterable[Label]) -> set[int]:
    """The places of the keys that are text in any of some labels."""
    return {k for label in labels for k, key in enumerate(keys_of(label)) if isinstance(key, str)}


def with_text(labels: Iterable[Label], keys: set[int], spellings: Spellings) -> tuple[Label, ...]:
    """The labels, with the keys at some places as text."""

    def text(k: int, key: Key) -> Key:
        return spellings.get((k, key), str(key)) if k in keys and key is not None else key

    return tuple(label_of(text(*each) for each in enumerate(keys_of(label))) for label in labels)


def respelled(labels: Iterable[Label], own: Spellings, known: Spellings) -> tuple[Label, ...]:
    """The labels, with a key as text if they write one of its numbers in a new way, as `01` for `1`."""
    return with_text(labels, {k for (k, key), text in own.items() if known.get((k, key), text) != text}, own)


def label_text(label: Label) -> tuple[str, ...]:
    """What labels are matched by, since a CSV file has a number's text."""
    return tuple(map(str, keys_of(label)))


def in_order(labels: Iterable[Label]) -> tuple[Label, ...]:
    """By each key in turn: numbers, then text, then null."""
    return tuple(
        sorted(labels, key=lambda label: [(key is None, isinstance(key, str), key) for key in keys_of(label)])
    )


def label_names(labels: Iterable[Label]) -> dict[Label, str]:
    """Distinct text for each label. Several keys are written as the fields of a line of CSV.

    >>> list(label_names([("a", 1), ("b,c", None)]).values())
    ['a,1', '"b,c",<null>']
    """
    labels = list(labels)
    null, keys = "<null>", {key for label in labels for key in keys_of(label)}
    while null in keys:
        null = f"<{null}>"

    def text(key: Key) -> str:
        return null if key is None else str(key)

    def field(key: Key) -> str:
        plain = text(key)
        return '"{}"'.format(plain.replace('"', '""')) if "," in plain or '"' in plain else plain

    return {
        label: ",".join(map(field, label)) if isinstance(label, tuple) else text(label) for label in labels
    }
