"""The changes that a comparison proves, by kind and in words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from scheffe.pipeline.display.text import percent, quoted

Kind = Literal[
    "distribution",
    "missing",
    "infinite",
    "outside",
    "zero weight",
    "type",
    "new groups",
    "vanished groups",
    "new categories",
    "vanished categories",
    "new columns",
    "vanished columns",
    "rare values",
    "tails",
    "quantile at zero",
    "duplicates",
    "dependence",
]
KINDS: tuple[str, ...] = get_args(Kind)
_MOST_LISTED = 5
"""The most labels that one finding names."""


@dataclass(frozen=True)
class Finding:
    """One proven change between two results."""

    kind: Kind
    words: str
    size: float
    """The change on the scale of L1, from 0 to 2. Findings are ranked by it."""
    serious: bool = True
    """Whether it fails a job that has any limit. A shift of the whole law is judged by `fail_above` alone."""
    group: str | None = None
    column: str | None = None
    pair: tuple[str, ...] = ()
    """In a comparison of profiles, the column or the pair that it is about, if it is about one."""
    tail: Literal["above", "below"] | None = None
    """For a change in a tail, which one."""

    def __str__(self) -> str:
        return self.words if self.group is None else f"{self.group}: {self.words}"


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """The findings in order of size, the largest first."""
    return sorted(findings, key=lambda each: -each.size)


def went(before: float, after: float) -> str:
    """Words for a change in a share, such as "rose from 1% to 2%"."""
    return f"{'rose' if after > before else 'fell'} from {percent(before)} to {percent(after)}"


def listed(shares: Sequence[tuple[str, float]]) -> str:
    """The largest of some labels, each with its share of the rows."""
    largest = sorted(shares, key=lambda pair: -pair[1])
    words = ", ".join(f"{quoted(label)} ({percent(share)})" for label, share in largest[:_MOST_LISTED])
    return words + (f" and {len(largest) - _MOST_LISTED:,} more" if len(largest) > _MOST_LISTED else "")
