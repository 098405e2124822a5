"""The true L1 error of `auto` beside its peers', and beside the error that it states.

    python benchmarks/accuracy.py [--tables suites others normal columns stated times]

On each sample, `ratio` is the error of `auto` over the least of the peers', and `stated` is `l1_error` over
the true error. A law's figure is the median over its samples.
"""

import numpy as np
import peers
import xarray as xr
from suites import OTHERS
from tables import line, main

PUBLISHED = ["berlinet-devroye", "marron-wand"]
WITH_PEERS = [10**4, 10**6]
# A law on which every peer breaks down must not carry the mean.
LEAST_RATIO = 0.1


def _with_peers(study, name, laws, rivals=peers.ONE_COLUMN, rows=WITH_PEERS):
    return study(name, laws, ["auto", *({"name": key, "method": each} for key, each in rivals.items())], rows)


def _stated(result):
    return (result.l1_error / result.true_error).sel(estimator="auto", drop=True)


def _report(title, result):
    for rows in result.rows.values:
        errors = result.true_error.sel(rows=rows)
        ours, theirs = errors.sel(estimator="auto"), errors.drop_sel(estimator="auto")
        ratio = (ours / theirs.min("estimator")).clip(LEAST_RATIO).median("repeat")
        stated, peer = _stated(result).sel(rows=rows).median("repeat"), theirs.median("repeat")
        line(f"\n{title}, {rows:,} rows", "L1", "best peer", "its L1", "ratio", "stated")
        columns = (
            errors.law,
            ours.median("repeat"),
            peer.idxmin("estimator"),
            peer.min("estimator"),
            ratio,
            stated,
        )
        for cells in zip(*(each.values for each in columns), strict=True):
            line(*cells)
        line(
            f"ratio: geometric mean {np.exp(np.log(ratio).mean()).item():.3f}",
            f"worst {ratio.max().item():.2f} ({ratio.idxmax().item()})",
            f"stated within a factor of 2 on {(abs(np.log2(stated)) <= 1).sum().item()} of {stated.size}",
        )


def suites(study):
    """The two published suites."""
    for suite in PUBLISHED:
        _report(suite, _with_peers(study, suite, suite))


def others(study):
    """Laws from neither suite."""
    _report("others", _with_peers(study, "others", list(OTHERS.values())))


def normal(study):
    """The standard normal law at 10^8 rows."""
    errors = study("normal", "normal", "auto", 10**8).true_error
    line("median", errors.median().item(), "greatest", errors.max().item())


def _bivariate(study):
    return _with_peers(study, "bivariate", "bivariate", peers.SEVERAL_COLUMNS, 10**6)


def columns(study):
    """Two columns at 10^6 rows."""
    _report("bivariate", _bivariate(study))


def stated(study):
    """The stated error over the true one, at 10^3 to 10^7 rows."""
    sizes = {10**3: 3, 10**5: 3, 10**7: 1}
    parts = [_stated(study(f"stated-{n}", PUBLISHED, "auto", n, repeats)) for n, repeats in sizes.items()]
    suites = xr.concat([_stated(_with_peers(study, suite, suite)) for suite in PUBLISHED], "law")
    one = xr.concat([*parts, suites.drop_duplicates("law")], "rows", join="outer").sortby("rows")
    small = _stated(study("stated-bivariate", "bivariate", "auto", [10**3, 10**4, 10**5], repeats=3))
    two = xr.concat([small, _stated(_bivariate(study))], "rows", join="outer")
    line("cases", "counted by", "count", "within 2", "within 1.5", "least", "under 0.4")
    by_size = {f"one column, {rows:,} rows": one.sel(rows=[rows]) for rows in one.rows.values}
    for title, ratios in {**by_size, "one column": one, "two columns": two}.items():
        for unit, own in {"sample": ratios, "median": ratios.median("repeat")}.items():
            own = own.to_series().dropna()
            within = [f"{(abs(np.log(own)) <= np.log(factor)).mean():.1%}" for factor in (2, 1.5)]
            low = own[own < 0.4].groupby("law").agg(lambda each: f"{len(each)} from {each.min():.2f}")
            line(title, unit, len(own), *within, own.min(), low.to_dict())


def times(study):
    """Seconds after the tally at 10^6 rows. The median leaves out a worker's first fit, which loads code."""
    laws = ["normal", "claw", "lognormal", "correlated normal in 2 columns", "Pareto in 2 columns"]
    result = study("times", [*laws, "cut Pareto in 3 columns"], "auto", 10**6, repeats=3)
    for (law, *_), seconds in result.seconds.median("repeat").to_series().items():
        line(law, seconds)


if __name__ == "__main__":
    main(__doc__, [suites, others, normal, columns, stated, times])
