"""Users' text, made fit to display."""

from collections.abc import Sequence

_CAPTION_LENGTH = 60
"""The most characters of a name in a figure, by default."""
_MOST_ALARMS = 20
"""The most alarms that `alarms_text` spells out."""


def printable(text: str) -> str:
    """The text with control characters escaped, so that they cannot drive a terminal or break a figure."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def caption(text: str, most: int = _CAPTION_LENGTH) -> str:
    """A name for a figure: printable, quoted if blank, and cut in the middle to at most `most` characters."""
    text = printable(text) if text.strip() else f'"{printable(text)}"'
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def percent(share: float) -> str:
    """A share as a percentage with three digits, or with enough to tell it from 100%.

    >>> percent(0.00512345), percent(0.99996)
    ('0.512%', '99.996%')
    """
    text = f"{100 * share:.3g}"
    return (
        f"{100 - float(f'{100 - 100 * share:.1g}'):.10g}%"
        if text == "100" and share < 1 - 1e-9
        else f"{text}%"
    )


def quoted(label: str) -> str:
    """A label in quotation marks, printable and cut short as `caption` does."""
    return f'"{caption(label)}"' if label.strip() else caption(label)


def alarms_text(alarms: Sequence[str]) -> str:
    """The first of some alarms, for a log. A table of many columns and groups can raise thousands."""
    more = [f"and {len(alarms) - _MOST_ALARMS:,} more"] if alarms[_MOST_ALARMS:] else []
    return "; ".join([*alarms[:_MOST_ALARMS], *more])
