"""The grammar of `where` and of `given`. A filter is parsed into comparisons, and never run as code."""

import operator
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from scheffe.estimators.errors import InputError

OPERATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_TOKEN = re.compile(
    r"""\s*(?:(?P<quoted>'(?:[^']|'')*'|"(?:[^"]|"")*"|`[^`]*`)"""
    r"""|(?P<sign>[<>=!]=|<>|&&|\|\||[<>=()\[\],&|~])"""
    r"""|(?P<word>(?:\d{4}-\d\d-\d\d (?=\d\d:))?[^\s<>=!()\[\],&|~'"`]+))"""
)
_SYNONYMS = {"=": "==", "<>": "!=", "&": "and", "&&": "and", "|": "or", "||": "or", "~": "not"}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_OPPOSITE = {"<": ">=", "<=": ">", "==": "!=", "null": "not null", "and": "or"}
_OPPOSITE |= {second: first for first, second in _OPPOSITE.items()}
_KEYWORDS = ("and", "or", "not", "is", "in", "between")
_CONSTANT = re.compile(r"[-+]?\.?\d")
_DEEPEST = 50
"""A filter that is nested deeper is refused, since the parser recurses."""


@dataclass(frozen=True)
class Comparison:
    """A column against a constant. A missing value passes only the operator `null`."""

    column: str
    operator: str
    """One of ==, !=, <, <=, >, >=, null and not null."""
    value: str = ""
    """As written: the column's type gives it its meaning."""
    quoted: bool = False


@dataclass(frozen=True)
class Junction:
    """All of its parts (`and`), or any (`or`)."""

    operator: str = "and"
    parts: "tuple[Filter, ...]" = ()


Filter = Comparison | Junction


def parse_filters(where: Sequence[str]) -> Junction:
    """One filter that passes the rows that pass them all.

    >>> parse_filters(["not month >= 7"]).parts
    (Comparison(column='month', operator='<', value='7', quoted=False),)
    """
    return Junction("and", tuple(_Parser(text).parse() for text in where))


def comparisons(where: Filter) -> Iterator[Comparison]:
    """Every comparison in the filter."""
    if isinstance(where, Comparison):
        yield where
    else:
        for part in where.parts:
            yield from comparisons(part)


def _negate(where: Filter) -> Filter:
    if isinstance(where, Junction):
        return Junction(_OPPOSITE[where.operator], tuple(map(_negate, where.parts)))
    return Comparison(where.column, _OPPOSITE[where.operator], where.value, where.quoted)


@dataclass
class _Parser:
    """A recursive descent parser of one filter, in which `or` binds least, then `and`, then `not`."""

    text: str
    rest: list[tuple[str, str]] = field(default_factory=list)
    """The tokens still to read, last first, each as its kind and its text."""

    def parse(self) -> Filter:
        at, text = 0, self.text.rstrip()
        while at < len(text):
            if not (token := _TOKEN.match(text, at)):
                raise self.refusal(f"it stops making sense at {text[at:].strip()}")
            self.rest.append((str(token.lastgroup), token[0].strip()))
            at = token.end()
        self.rest.reverse()
        where = self.junction("or", 0)
        if self.rest:
            raise self.refusal(f'"{self.rest[-1][1]}" is not expected')
        return where

    def junction(self, operator: str, depth: int) -> Filter:
        parts: list[Filter] = []
        while not parts or self.take(operator):
            parts.append(self.junction("and", depth) if operator == "or" else self.term(depth))
        return parts[0] if len(parts) == 1 else Junction(operator, tuple(parts))

    def term(self, depth: int) -> Filter:
        if depth > _DEEPEST:
            raise self.refusal(f"it is nested more than {_DEEPEST} deep")
        if self.take("not"):
            return _negate(self.term(depth + 1))
        if self.take("("):
            where = self.junction("or", depth + 1)
            self.expect(")")
            return where
        left = self.operand()
        # A name may be several words.
        while left[0].isalpha() and self.peek()[:1].isalnum() and self.peek() not in _KEYWORDS:
            left += f" {self.operand()}"
        if self.take("is"):
            operator = "!=" if self.take("not") else "=="
            return self.comparison(left, operator, self.operand())
        negated = self.take("not")
        where = self.membership(left) if negated or self.peek() in ("in", "between") else self.chain(left)
        return _negate(where) if negated else where

    def membership(self, left: str) -> Filter:
        if self.expect("in", "between") == "between":
            low = self.comparison(left, ">=", self.operand())
            self.expect("and")
            return Junction("and", (low, self.comparison(left, "<=", self.operand())))
        close = ")" if self.expect("(", "[") == "(" else "]"
        parts = [self.comparison(left, "==", self.operand())]
        while self.take(",") and self.peek() != close:
            parts.append(self.comparison(left, "==", self.operand()))
        self.expect(close)
        return Junction("or", tuple(parts))

    def chain(self, left: str) -> Filter:
        """`a < 1`, `1 > a` or `1 < a <= 2`."""
        operator, middle = self.expect(*_MIRRORED), self.operand()
        if self.peek() in _MIRRORED:
            second = self.comparison(middle, self.expect(*_MIRRORED), self.operand())
            return Junction("and", (self.comparison(middle, _MIRRORED[operator], left), second))
        if (
            (_CONSTANT.match(left) or left[0] == "'")
            and not _CONSTANT.match(middle)
            and middle[0] not in "'\""
        ):
            return self.comparison(middle, _MIRRORED[operator], left)
        return self.comparison(left, operator, middle)

    def comparison(self, column: str, operator: str, value: str) -> Comparison:
        if value.lower() in ("null", "none", "nan") and operator in ("==", "!="):
            return Comparison(_unquote(column), "null" if operator == "==" else "not null")
        return Comparison(_unquote(column), operator, _unquote(value), value[0] in "'\"")

    def operand(self) -> str:
        if not self.rest or self.rest[-1][0] == "sign":
            raise self.refusal("a column or a value is missing")
        return self.rest.pop()[1]

    def peek(self) -> str:
        word = self.rest[-1][1].lower() if self.rest else ""
        return _SYNONYMS.get(word, word)

    def take(self, word: str) -> bool:
        """Consume the next token if it is this word, and say whether it was."""
        if self.peek() != word:
            return False
        self.rest.pop()
        return True

    def expect(self, *words: str) -> str:
        """Consume and return the next token, which must be one of these words."""
        if (word := self.peek()) not in words:
            found = f'before "{self.rest[-1][1]}"' if self.rest else "at the end"
            raise self.refusal(f"{' or '.join(words)} is expected {found}")
        self.rest.pop()
        return word

    def refusal(self, reason: str) -> InputError:
        return InputError(
            f'Cannot read the filter "{self.text}": {reason}. Compare a column with a value, as in '
            "\"month == 7 and origin in ('JFK', 'LGA')\", and put a name with signs in `backticks`."
        )


def quoted_name(column: str) -> str:
    """A column's name as a filter must write it."""
    return '"{}"'.format(column.replace('"', '""')) if "`" in column else f"`{column}`"


def _unquote(token: str) -> str:
    return token[1:-1].replace(token[0] * 2, token[0]) if token[0] in "'\"`" else token
