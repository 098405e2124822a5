"""Which group's law a whole sample came from."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from scheffe.estimators.arrays import Floats
from scheffe.estimators.chunk import Chunk
from scheffe.estimators.counting.reduction import Accumulator
from scheffe.estimators.errors import EvidenceWarning, InputError
from scheffe.estimators.labels import Label, label_names
from scheffe.pipeline.execution import cluster
from scheffe.pipeline.execution.reducing import reduce
from scheffe.pipeline.results.load import AnyResult, Location, any_record_of
from scheffe.pipeline.rows.laws import laws_of
from scheffe.pipeline.rows.reading import Placing, csv_settings, open_like
from scheffe.pipeline.settings import Reading, checked
from scheffe.storage.report import Document

_STRAY = 1e-3
"""Each group is allowed this share of rows from the others, so that no few rows can settle the answer."""
_SURE = 2.0
"""The winner must lead by so many standard errors."""
_LEVELS = np.arange(1, 20) / 20
"""The p-values at which the winner's are checked for being uniform."""
_MOST_GROUPS = 1000
"""The most groups to choose among. The pass keeps a sum for each pair of them."""
_BLOCK_VALUES = 2**22
"""The log-likelihoods that are held at once: rows times groups."""


@dataclass(frozen=True)
class Detection:
    """The group that a sample came from, and the evidence for it."""

    group: Label
    rows: int
    scores: dict[Label, float]
    """Each group's mean log-likelihood less the winner's, the winner first."""
    warning: str | None

    def summary(self) -> Document:
        """What `scheffe detect --json` prints."""
        names = label_names(self.scores)
        scores = {names[label]: own for label, own in self.scores.items()}
        return {"group": names[self.group], "rows": self.rows, "scores": scores, "warning": self.warning}


@dataclass(frozen=True)
class _Evidence:
    """The reduction behind `detect`, to a matrix with a row for each group and a last one for the constant 1.

    Its first columns sum the products of those terms, in pairs, where a group's term is its log-likelihood.
    The rest count each group's p-values below `_LEVELS`.
    """

    placing: Placing

    def start(self) -> Accumulator[Chunk, Floats]:
        laws, rng = self.placing.laws, np.random.default_rng(0)
        sums = np.zeros((len(laws) + 1, len(laws) + 1 + len(_LEVELS)))

        def add(chunk: Chunk) -> None:
            for _, rows in self.placing.by_group(None, len(chunk), max(_BLOCK_VALUES // len(laws), 1)):
                logs = np.array([self.placing.likelihoods(chunk, g, rows) for g in range(len(laws))])
                logs = logs[:, ~np.isnan(logs[0])]
                shares = np.log(np.exp(logs - special.logsumexp(logs, axis=0)) + _STRAY / len(laws))
                terms = np.vstack([shares, np.ones(logs.shape[1])])
                sums[:, : len(terms)] += terms @ terms.T
                for g, law in enumerate(laws):
                    p = law.scorer.scored(self.placing.points(chunk, g, rows), rng)[1]
                    sums[g, len(terms) :] += np.searchsorted(np.sort(p), _LEVELS)

        return Accumulator(add, lambda: sums)

    def merge(self, first: Floats, second: Floats) -> Floats:
        return first + second


def detection(
    groups: AnyResult | Location, source: object, scheduler: str | None, settings: Mapping[str, object]
) -> Detection:
    """As `detect`, with the scores and any warning returned. `settings` are those of `Reading`."""
    record = any_record_of(groups, "detect")
    laws = laws_of(record, "detect")
    if not record.grouped:
        raise InputError("`detect` chooses among groups, and the estimate has none. Fit it with `by`.")
    if len(laws) > _MOST_GROUPS:
        raise InputError(f"`detect` takes at most {_MOST_GROUPS:,} groups, and got {len(laws):,}.")
    reading = checked(
        Reading, csv_settings(record) | {name: own for name, own in settings.items() if own is not None}
    )
    with cluster.connected(scheduler):
        opened = open_like(source, record, laws[0].columns, reading)
        products, passed = np.split(
            reduce(_Evidence(Placing(opened.columns, laws)), opened, "detect"), [len(laws) + 1], axis=1
        )
    if not (rows := products[-1, -1]):
        raise InputError("The sample has no row with a value.")
    means = products[-1, :-1] / rows
    best, *others = order = np.argsort(-means, kind="stable").tolist()
    names, warning = label_names(each.label for each in laws), None
    for g in others[:1]:
        lead = means[best] - means[g]
        square = (products[best, best] + products[g, g] - 2 * products[best, g]) / rows
        # The estimates come from finite samples too, and a lead of one nat in all is no evidence.
        sizes = [rows, *(max(laws[k].fit.rows, 1) for k in (best, g))]
        if lead < max(_SURE * np.sqrt(max(square - lead**2, 0) * sum(1 / each for each in sizes)), 3 / rows):
            warning = f'the sample does not tell "{names[laws[best].label]}" from "{names[laws[g].label]}"'
    # No probability is off by more than half the L1 error, and the rest is Kolmogorov's bound at 0.1%.
    if np.abs(passed[best] / rows - _LEVELS).max() > laws[best].fit.error + 1.95 / rows**0.5:
        warning = f'even the nearest group, "{names[laws[best].label]}", does not fit the sample'
    return Detection(
        laws[best].label, int(rows), {laws[g].label: float(means[g] - means[best]) for g in order}, warning
    )


def detect(
    groups: AnyResult | Location,
    source: object,
    *,
    where: str | Sequence[str] | None = None,
    delimiter: str | None = None,
    decimal: Literal[".", ","] | None = None,
    skip_rows: int | None = None,
    encoding: str | None = None,
    scheduler: str | None = None,
) -> Label:
    """Say which group's law a whole sample came from: that under which its rows are likeliest.

    Parameters
    ----------
    groups
        An estimate that was fitted with `by`, or its store.
    source
        The sample, as for `score`. It needs no column of groups.
    where, delimiter, decimal, skip_rows, encoding, scheduler
        As for `fit`.

    Returns
    -------
    Label
        The label of the likeliest group.

    Warns
    -----
    EvidenceWarning
        If another group is about as likely, or if none fits.

    Examples
    --------
    >>> import numpy as np, scheffe
    >>> rng = np.random.default_rng(0)
    >>> table = {"ms": rng.normal([10, 11] * 1000), "region": ["eu", "us"] * 1000}
    >>> scheffe.detect(scheffe.fit(table, "ms", by="region"), rng.normal(11, size=200))
    'us'
    """
    settings = {name: own for name, own in locals().items() if name in Reading.model_fields}
    found = detection(groups, source, scheduler, settings)
    if found.warning is not None:
        warnings.warn(f"Take care with this answer: {found.warning}.", EvidenceWarning, stacklevel=2)
    return found.group
