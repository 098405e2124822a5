"""Users' text, made fit to display."""


def printable(text: str) -> str:
    """Control characters are written out, so that they cannot drive a terminal or break a figure's file."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def caption(text: str, most: int = 60) -> str:
    """A name that can be seen in a figure, and leaves room for the rest of it."""
    text = printable(text) if text.strip() else f'"{printable(text)}"'
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"
