"""One HTML file that needs no network: the verdict, and then the columns, the largest change first."""

import os
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import PurePosixPath

from jinja2 import Environment, PackageLoader, StrictUndefined

from scheffe import __version__
from scheffe.estimators.errors import InputError
from scheffe.estimators.words import counted
from scheffe.pipeline.analysis.comparing import comparable, compare_records
from scheffe.pipeline.analysis.comparison import Comparison, ProfileComparison
from scheffe.pipeline.display.text import caption, printable
from scheffe.pipeline.execution import progress
from scheffe.pipeline.pages import charts
from scheffe.pipeline.pages.cards import MOST_PAIRS, Compared, cards_of, pairs_of
from scheffe.pipeline.pages.panels import Panel
from scheffe.pipeline.pages.slices import slice_of
from scheffe.pipeline.pooling import Part
from scheffe.pipeline.results.load import AnyResult, Location, any_record_of
from scheffe.pipeline.results.result import Result
from scheffe.storage.locations import redact
from scheffe.storage.outputs import PAGE_SUFFIXES, check_output, write_file
from scheffe.storage.record import AnyRecord, column_names, rows_of

_MOST_PANELS = 240
_PANELS_OVER_DAYS = 7200
"""Panels times days. With the limit above, it keeps a page of 60 columns under 3 MB."""
_MOST_REASONS = 12


def report(
    results: AnyResult | Location | Iterable[AnyResult | Location],
    output: Location,
    *,
    baseline: AnyResult | Location | None = None,
) -> str:
    """Write one HTML file that needs no network, and return its verdict.

    Parameters
    ----------
    results
        A profile, an estimate or a store; or several, the earliest first. The last is judged, and all are
        shown over time.
    output
        The page's path or URL, which ends in `.html`.
    baseline
        What to compare with. With several results it is by default the last but one.

    Returns
    -------
    str
        The verdict at the top of the page, such as "No change beyond noise".
    """
    check_output(output, PAGE_SUFFIXES)
    several = (
        [results]
        if isinstance(results, str | os.PathLike | Result) or not isinstance(results, Iterable)
        else list(results)
    )
    if not several:
        raise InputError("There is nothing to report. Give one result or more.")

    def part(each: object, name: str) -> Part:
        title = redact(os.fspath(each)) if isinstance(each, str | os.PathLike) else name
        return title, partial(any_record_of, each, "report")

    days = [
        part(each, f"result {number}" if several[1:] else "this result")
        for number, each in enumerate(several, 1)
    ]
    if baseline is None:
        return write_page(output, days)
    name, read = part(baseline, "the baseline")
    return write_page(output, days, (name, read()))


def write_page(
    output: Location,
    days: Sequence[Part],
    baseline: tuple[str, AnyRecord] | None = None,
    comparison: Compared | None = None,
    title: str | None = None,
) -> str:
    """Write the page for some days, the earliest first, and return its verdict.

    The last day is compared with the baseline here, unless that `comparison` is given.
    """
    name, latest = days[-1][0], days[-1][1]()
    against = baseline
    if against is None and len(days) > 1:
        against = days[-2][0], days[-2][1]()
    before, now = None, latest
    if against is not None:
        comparison = comparison or compare_records(against[1], latest)
        before, now, _ = comparable(against[1], latest)
    cards = list(cards_of(before, now, comparison, min(_MOST_PANELS, _PANELS_OVER_DAYS // len(days))))
    if len(days) > 1:
        _add_history(
            [panel for card in cards for panel in card.panels], days, latest, baseline and baseline[1]
        )
    # A job's verdict stands on its own page, and on one of its store alone.
    drift = latest.report.drift if title is not None or against is None else None
    verdict, tally = _verdict(comparison, latest), rows_of(latest)
    page = _TEMPLATES.get_template("page.html").render(
        title=title or _short(name),
        name=_short(name),
        day=latest.report.day,
        rows=f"{tally.rows.sum() + tally.skipped.sum():,.0f}",
        by=", ".join(key.name for key in now.provenance.by),
        baseline=against and _short(against[0]),
        verdict=verdict,
        comparison=comparison,
        drift=drift,
        general=[
            each
            for each in (comparison.findings if isinstance(comparison, ProfileComparison) else ())
            if each.column is None and not each.pair
        ],
        cards=cards,
        pairs=list(pairs_of(before, now, comparison)),
        most_reasons=_MOST_REASONS,
        most_pairs=MOST_PAIRS,
        box=f"0 0 {charts.WIDTH} {charts.HEIGHT}",
        version=__version__,
    )
    write_file(output, page.encode(errors="backslashreplace"))
    return verdict


def _short(name: str) -> str:
    """A name without the folders of the path that it ends in, which a page's readers have no use for."""
    words, found, path = name.rpartition(" up to ")
    return words + found + (PurePosixPath(path).name or path)


def _verdict(comparison: Compared | None, record: AnyRecord) -> str:
    if comparison is None and (drift := record.report.drift) and (drift.baseline or drift.reasons):
        return f"The job {'failed' if drift.reasons else 'passed'}"
    if comparison is None:
        return f"{counted(len(column_names(record)), 'column')}, with no baseline"
    if not comparison.differs:
        return "No change beyond noise"
    if isinstance(comparison, Comparison):
        return f"{', '.join(column_names(record))} changed"
    parts = []
    if comparison.changed:
        parts.append(f"{len(comparison.changed):,} of {counted(len(comparison.columns), 'column')}")
    if comparison.pairs:
        parts.append(counted(len(comparison.pairs), "pair"))
    if any(each.column is None and not each.pair for each in comparison.findings):
        parts.append("the groups")
    words = f"{' and '.join(parts)} changed"
    return words[0].upper() + words[1:]


def _add_history(
    panels: Sequence[Panel], days: Sequence[Part], latest: AnyRecord, baseline: AnyRecord | None
) -> None:
    """Give each panel its charts over time. The days are read one at a time."""
    names, last = [], None
    for done, (name, read) in enumerate(days):
        progress.listener()("days", done, len(days))
        record = read()
        # A baseline that was merged from these days would make them all look nearer than the last.
        if (
            not done
            and baseline
            and baseline.provenance.parts > 1
            and set(record.provenance.files) & set(baseline.provenance.files)
        ):
            baseline = None
        reference = baseline or last
        names.append(record.report.day or caption(_short(name).removesuffix(".zarr"), 20))
        before, day, _ = comparable(reference or latest, record)
        for each in panels:
            each.follow(
                slice_of(day, each.column, each.group),
                slice_of(reference and before, each.column, each.group),
            )
        last = record
    for each in panels:
        each.drawings += filter(None, each.over_time(names, "the baseline" if baseline else "the one before"))


def _visible(value: object) -> object:
    """Users' text with control characters spelt out, so that none can hide or reorder its surroundings."""
    return printable(value) if type(value) is str else value


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    finalize=_visible,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
