"""A result as tables of text for people."""

from collections.abc import Iterator

import numpy as np

from scheffe.estimators.axis import Axis, distinct_edges
from scheffe.estimators.column import Column
from scheffe.estimators.density import Density
from scheffe.estimators.fit import Ranking
from scheffe.estimators.labels import Label
from scheffe.estimators.masses import regrid
from scheffe.pipeline.display.profiles import profile_tables, text_tables
from scheffe.pipeline.display.summary import QUANTILES
from scheffe.pipeline.display.tables import Table
from scheffe.pipeline.display.verdicts import findings, left_out
from scheffe.storage.record import (
    AnyRecord,
    JointRecord,
    ProfileRecord,
    Record,
    column_names,
    fits_of,
    is_profile,
    skipped_in,
)

_MOST_ATOMS = 8
"""The most atoms that are listed for a column."""


def report(record: AnyRecord, sketch: bool = False) -> Iterator[Table]:
    """What was read, what was chosen, the error and the quantiles. A sketch is a density in block letters."""
    files = record.provenance.files
    facts = [] if is_profile(record) else [("columns", ", ".join(column_names(record)))]
    if files:
        more = f" and {len(files) - 1:,} more" if len(files) > 1 else ""
        facts.append(("source", files[0].path + more))
    versions: dict[str, list[int]] = {}
    for table in record.provenance.tables:
        versions.setdefault(f"{table.path}, {table.format} version", []).append(table.version)
    facts += [
        ("table", f"{name} {own[-1]}{' and others' if own[1:] else ''}") for name, own in versions.items()
    ]
    facts.append(("rows", f"{record.rows:,} used{left_out(record.all_skipped)}"))
    facts += [
        (name, ", ".join(map(str, value)) if isinstance(value, list) else str(value))
        for name, value in record.settings.items()
        if name not in ("columns", "method")
    ]
    if isinstance(record, ProfileRecord) and not isinstance(record, JointRecord):
        yield Table("", (), facts)
        yield from text_tables(record) if record.alone else profile_tables(record)
        yield from findings(record)
        return
    facts.append(("method", record.method))
    if isinstance(record, JointRecord):
        yield from _joint(facts, record)
    elif len(record.fits) == 1:
        (label,) = record.fits
        facts += [("group", record.names[label])] if record.grouped else []
        yield from _single(facts, record, label, sketch)
    else:
        yield Table("", (), facts)
        yield _by_group(record)
    if empty := [
        (name, left_out(skipped_in(record, label))[2:])
        for label, name in record.names.items()
        if label not in fits_of(record)
    ]:
        yield Table("Groups with no usable rows", (), empty)
    yield from findings(record)


def _single(facts: list[tuple[str, str]], record: Record, label: Label, sketch: bool) -> Iterator[Table]:
    columns, fit, means = record.columns_of(label), record.fits[label], record.mean(label)
    facts += _verdict(fit.chosen, fit.error)
    if (shape := fit.shape) is not None:
        column = columns[shape["column"]]
        words = f"the cdf of {column.name} is {shape['distance']:.2g} from a decreasing density's; "
        words += f"noise alone gives up to {shape['noise']:.2g}"
        if "decreasing_from" in shape:
            words += f"; it decreases from {column.text(shape['decreasing_from'])}"
        facts.append(("shape", words))
    facts += [("note", note) for note in fit.notes]
    margins = [fit.density.marginal([j]) for j in range(len(columns))]
    for column, density in zip(columns, margins, strict=True):
        of = f" of {column.name}" if len(columns) > 1 else ""
        if atoms := sorted(density.atoms().items(), key=lambda atom: -atom[1]):
            listed = [f"{100 * mass:.3g}% at {column.text(x)}" for x, mass in atoms[:_MOST_ATOMS]]
            facts.append((f"atoms{of}", ", ".join([*listed, "..."] if len(atoms) > _MOST_ATOMS else listed)))
    yield Table("", (), facts)
    for column, density in zip(columns, margins, strict=True):
        if sketch and (lines := _sketch(column, density)):
            yield Table(f"Density of {column.name}", (), [[line] for line in lines])
    values = [
        [*density.quantile(np.array(QUANTILES)), mean] for density, mean in zip(margins, means, strict=True)
    ]
    names = [*(f"{p:g}" for p in QUANTILES), "mean"]
    ranges = record.tally.extremes[:, record.tally.places[label], list(record.kept)].T
    texts = [
        [column.text(x) + ("" if axis.periodic or low <= x <= high else " (extrapolated)") for x in own]
        for column, axis, own, (low, high) in zip(columns, fit.density.axes, values, ranges, strict=True)
    ]
    yield Table("", ["quantile", *(column.name for column in columns)], list(zip(names, *texts, strict=True)))
    yield from _candidates(fit.ranking)


def _verdict(chosen: str, error: float) -> list[tuple[str, str]]:
    return [("chosen", chosen), ("L1 error", f"about {error:.2g}, on a scale from 0 (exact) to 2")]


def _candidates(ranking: Ranking) -> Iterator[Table]:
    if len(ranking) > 1:
        yield Table("", ["score", "best candidates"], [(f"{score:.2g}", name) for name, score in ranking])


def _joint(facts: list[tuple[str, str]], record: JointRecord) -> Iterator[Table]:
    if len(record.joint) > 1:
        rows = [
            [
                record.names[label],
                f"{fit.rows:,}",
                f"{fit.error:.2g}",
                " ".join([fit.chosen, *(f"Note: {note}" for note in fit.notes)]),
            ]
            for label, fit in record.joint.items()
        ]
        yield Table("", (), facts)
        yield Table(
            "", [",".join(key.name for key in record.provenance.by), "rows", "L1 error", "chosen"], rows
        )
        return
    ((label, fit),) = record.joint.items()
    group = [("group", record.names[label])] if record.grouped else []
    yield Table(
        "", (), [*facts, *group, *_verdict(fit.chosen, fit.error), *(("note", note) for note in fit.notes)]
    )
    (_, header, lines), *_ = profile_tables(record.group(label))
    # All its columns have the same rows.
    yield Table("", [*header[:2], *header[4:]], [[*line[:2], *line[4:]] for line in lines])
    yield from _candidates(fit.ranking)


def _by_group(record: Record) -> Table:
    levels = np.array([0.05, 0.5, 0.95, 0.99] if len(record.columns) == 1 else [0.5])
    header = [",".join(key.name for key in record.provenance.by), "rows", "L1 error"]
    header += [f"q{p:g}" if len(levels) > 1 else f"median {c.name}" for c in record.columns for p in levels]
    names, rows = record.names, []
    for label, fit in record.fits.items():
        quantiles = [
            column.text(x)
            for j, column in enumerate(record.columns_of(label))
            for x in fit.density.marginal([j]).quantile(levels)
        ]
        words = " ".join([fit.chosen, *(f"Note: {note}" for note in fit.notes)])
        rows.append([names[label], f"{fit.rows:,}", f"{fit.error:.2g}", *quantiles, words])
    return Table("", [*header, "chosen"], rows)


def _sketch(column: Column, density: Density, width: int = 72, height: int = 5) -> list[str]:
    """The smooth part, between its 0.5% and 99.5% quantiles or as much of that as shows its body."""
    if (part := density.without_atoms()) is None:
        return []
    low, first, third, high = part.quantile(np.array([0.005, 0.25, 0.75, 0.995]))
    low, high = max(low, first - 8 * (third - first)), min(high, third + 8 * (third - first))
    if not low < high:
        return []
    mass = regrid(
        part.smooth, part.axes, [Axis.of(distinct_edges(np.linspace(low, high, width + 1)))], part.sloped
    )
    eighths = np.ceil(mass / mass.max() * 8 * height - 0.1).astype(int)
    lines = [
        "".join(" ▁▂▃▄▅▆▇█"[n] for n in np.clip(eighths - 8 * row, 0, 8)) for row in reversed(range(height))
    ]
    start, end = (
        column.text(x if column.temporal or column.origin else float(f"{x:.{_digits(low, high)}g}"))
        for x in (low, high)
    )
    return [*lines, start + end.rjust(len(mass) - len(start))]


def _digits(low: float, high: float) -> int:
    """The significant digits that tell the ends of a range well apart."""
    return int(np.log10(max(-low, high) / (high - low)) + 3.5)
