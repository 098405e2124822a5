"""The package's errors and warnings, and suggestions for a mistyped name."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The arguments or the data cannot be used. The message names the cause and the fix."""


class EvidenceWarning(UserWarning):
    """An answer is extrapolated past the last row, or the rows reject it."""


class LimitPassed(Exception):
    """A distance or a ratio is past the limit that the user set."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to a wrong one, or lists them if none is near.

    >>> suggest("delay", ["dep_delay", "month"])
    'Did you mean "dep_delay"?'
    """
    names = list(known)
    folded = {each.casefold(): each for each in names}
    if near := get_close_matches(name.casefold(), folded, n=1):
        return f'Did you mean "{folded[near[0]]}"?'
    listed = ", ".join(f'"{each}"' for each in names[:20])
    return f"Choose from {listed}{', ...' if len(names) > 20 else '.'}"
