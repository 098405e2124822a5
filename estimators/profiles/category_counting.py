"""The reduction of a column of text to its categories, and the sum of such tallies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from scheffe.estimators.arrays import Floats, Ints, read_only, weights_of
from scheffe.estimators.chunk import Chunk, Strings, Texts
from scheffe.estimators.counting.merging import sorted_by_label
from scheffe.estimators.counting.passes import Numbering, Tallying, unit_for
from scheffe.estimators.counting.reduction import Accumulator
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.labels import Label
from scheffe.estimators.profiles import distinct, loops
from scheffe.estimators.profiles.categories import LONGEST_NAME, CategoryCounts, CategoryTally
from scheffe.estimators.profiles.presence import Presence, as_constant

EXACT_CATEGORIES = 2**16
"""The most categories that one group keeps. Up to this many, its counts are exact."""
_SHARED_ENTRIES = 2**23
"""The entries of all groups of all the columns of text. Past that, each group keeps only its even share."""
_FEWEST_ENTRIES = 2**10
"""A group's even share is never less than this."""
_WAITING_PARTS = 64
"""The most chunks whose counts wait to be added up."""


@dataclass(frozen=True)
class Categorising:
    """The reduction of one of a chunk's columns of text to a `CategoryTally` that is in no order."""

    column: int
    tallying: Tallying
    """For the rows that have a text."""
    width: int
    """The number of columns of text, which share the budget of entries."""

    @property
    def present(self) -> Presence:
        return Presence(self.tallying, self.column)

    def start(self) -> Accumulator[Chunk, CategoryTally]:
        places: dict[Label, int] = {}
        present = self.present.start()
        numbering = Numbering(lambda label: places.setdefault(label, len(places)))
        parts = [_no_counts(self.present.row_filter.weighted)]

        def add(chunk: Chunk) -> None:
            texts = chunk.texts[self.column]
            present.add(chunk)
            if (groups := numbering(chunk)) is None:
                places[None] = 0
            if groups is None and chunk.weights is None:
                each = _each_string(texts)
            else:
                rows, kept = self.present.row_filter.usable(as_constant(chunk, self.column), groups)
                own = np.zeros(len(rows), np.int64) if rows.groups is None else rows.groups.astype(np.int64)
                usable = texts if kept is None else texts._replace(codes=texts.codes[kept])
                each = _each_row(usable, own, len(places), rows.weights, self.present.row_filter.weighted)
            parts.append(_summed(each, self.width))
            waiting = sum(len(part.hashes) for part in parts[1:])
            if len(parts) > _WAITING_PARTS or waiting > max(len(parts[0].hashes), EXACT_CATEGORIES):
                parts[:] = [
                    _added([(part, np.arange(len(places))) for part in parts], len(places), self.width)
                ]

        def finish() -> CategoryTally:
            tally = present.finish()
            return _of_parts(tally, [(part, list(places)) for part in parts], self.width)

        return Accumulator(add, finish)

    def merge(self, first: CategoryTally, second: CategoryTally) -> CategoryTally:
        return pooled_categories(
            self.present.merge(first.present, second.present), [first, second], self.width
        )


def _no_counts(weighted: bool) -> CategoryCounts:
    none = np.empty(0, dtype=np.int64)
    names = Strings(np.zeros(1, dtype=np.int64), np.empty(0, dtype=np.uint8))
    sums = np.empty((3 if weighted else 1, 0))
    return CategoryCounts(none, none, none, names, sums, np.empty(0), np.empty(0), none)


def hashes_of(texts: Texts) -> Ints:
    """The hash of each row's text. None may be missing."""
    strings, codes = texts
    if 2 * len(codes) < len(strings.offsets):
        return loops.hash_strings(*_taken(strings, codes.astype(np.int64), len(strings.data)))
    return loops.hash_strings(*_read_only(strings))[codes]


def pooled_categories(present: Tally, parts: Sequence[CategoryTally], width: int) -> CategoryTally:
    """The sum of some tallies, in the groups of the sum of their `present`."""
    return _of_parts(present, [(part.counts, part.present.labels) for part in parts], width)


def finished(tally: CategoryTally) -> CategoryTally:
    """The tally with its groups in order and their commonest categories first. An identifier keeps none."""
    present = sorted_by_label(tally.present)
    numbers = np.array([present.places[label] for label in tally.present.labels], dtype=np.int64)
    counts = replace(
        tally.counts,
        groups=numbers[tally.counts.groups],
        undercount=tally.counts.undercount[np.argsort(numbers)],
        dropped=distinct.renumbered(tally.counts.dropped, numbers),
    )
    ordered = counts.take(np.lexsort((counts.hashes, -counts.weights, counts.groups)))
    tally = replace(tally, present=present, counts=_with_own_names(ordered))
    return tally.anonymous() if tally.identifier or tally.is_mostly_unique() else tally


def _of_parts(
    present: Tally, parts: Sequence[tuple[CategoryCounts, Sequence[Label]]], width: int
) -> CategoryTally:
    numbered = [
        (counts, np.array([present.places[label] for label in labels], dtype=np.int64))
        for counts, labels in parts
    ]
    return CategoryTally(present, _added(numbered, len(present.labels), width).in_unit(present.weight_unit))


def _each_string(texts: Texts) -> CategoryCounts:
    """Each string that is in use as an entry, in one group. Rows that share a dictionary need no hashing."""
    rows = np.bincount(texts.codes + 1)[1:]
    used = np.flatnonzero(rows)
    return _each_row(
        Texts(texts.strings, used.astype(np.int32)), np.zeros_like(used), 1, rows[used].astype(float), False
    )


def _each_row(
    texts: Texts, groups: Ints, count: int, weights: Floats | None, sampling: bool
) -> CategoryCounts:
    """Each row as an entry of its own."""
    ones, unit = np.ones(len(groups)), 1.0
    if weights is None or not sampling:
        sums = (ones if weights is None else weights)[None]
    else:
        unit = unit_for(weights.max(initial=0))
        sums = np.array([ones, weights / unit, (weights / unit) ** 2])
    credit, none = weights_of(sums), np.empty(0, dtype=np.int64)
    hashes = hashes_of(texts)
    return CategoryCounts(
        groups, hashes, texts.codes.astype(np.int64), texts.strings, sums, credit, np.zeros(count), none, unit
    )


def _added(parts: Sequence[tuple[CategoryCounts, Ints]], count: int, width: int) -> CategoryCounts:
    """The sum of some counts. With each comes the new number, among `count`, of each of its groups."""
    unit = max((each.unit for each, _ in parts if len(each.hashes) or each.undercount.any()), default=1.0)
    counts, undercount = [each.in_unit(unit) for each, _ in parts], np.zeros(count)
    for each, (_, numbers) in zip(counts, parts, strict=True):
        np.add.at(undercount, numbers[: len(each.undercount)], each.undercount)
    names, sizes = [each.names for each in counts], [len(each.names.offsets) - 1 for each in counts]
    lengths = np.concatenate([np.diff(each.offsets) for each in names])
    together = CategoryCounts(
        np.concatenate([numbers[each.groups] for each, numbers in parts]),
        np.concatenate([each.hashes for each in counts]),
        np.concatenate([each.places + sum(sizes[:k]) for k, each in enumerate(counts)]),
        Strings(
            np.cumulative_sum(lengths, include_initial=True), np.concatenate([each.data for each in names])
        ),
        np.hstack([each.sums for each in counts]),
        np.concatenate([each.credit for each in counts]),
        undercount,
        distinct.added(distinct.renumbered(each.dropped, numbers) for each, numbers in parts),
        unit,
    )
    return _summed(together, width)


def _summed(counts: CategoryCounts, width: int) -> CategoryCounts:
    """With one entry for each group and category, and no more than there is room for."""
    numbers, firsts = loops.number_pairs(counts.groups, counts.hashes)
    if len(firsts) < len(numbers):
        *sums, credit = (np.bincount(numbers, own, len(firsts)) for own in (*counts.sums, counts.credit))
        counts = replace(counts.take(firsts), sums=np.array(sums), credit=credit.astype(float))
    room, groups = EXACT_CATEGORIES, len(counts.undercount)
    if len(firsts) * width > _SHARED_ENTRIES:
        room = int(np.clip(_SHARED_ENTRIES // (width * groups), _FEWEST_ENTRIES, room))
    if len(firsts) > room and len(full := np.flatnonzero(np.bincount(counts.groups) > room)):
        counts = _thinned(counts, full, room)
    return _with_own_names(counts)


def _thinned(counts: CategoryCounts, full: Ints, room: int) -> CategoryCounts:
    """Take from each entry of the full groups the credit of the first one that has no room."""
    order, taken = np.argsort(counts.groups, kind="stable"), np.zeros(len(counts.undercount))
    starts = np.searchsorted(counts.groups[order], [full, full + 1])
    for g, first, past in zip(full, *starts, strict=True):
        taken[g] = np.sort(counts.credit[order[first:past]])[-room - 1]
    credit = counts.credit - taken[counts.groups]
    lost = (credit <= 0) & (taken[counts.groups] > 0)
    dropped = distinct.added([counts.dropped, distinct.sketch_of(counts.groups[lost], counts.hashes[lost])])
    return replace(counts, credit=credit, undercount=counts.undercount + taken, dropped=dropped).take(~lost)


def _with_own_names(counts: CategoryCounts) -> CategoryCounts:
    """With only the entries' own texts. One byte past the limit shows that a text was cut."""
    names = _taken(counts.names, counts.places, LONGEST_NAME + 1)
    return replace(counts, names=names, places=np.arange(len(counts.places)))


def _taken(strings: Strings, index: Ints, longest: int) -> Strings:
    return _read_only(Strings(*loops.take_strings(*_read_only(strings), index, longest)))


def _read_only(strings: Strings) -> Strings:
    return Strings(read_only(strings.offsets), read_only(strings.data))
