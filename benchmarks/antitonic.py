"""Time the antitonic regression, beside SciPy's isotonic regression of as many cells on one axis.

Run it as `python benchmarks/antitonic.py`. Times are the best of `--runs`, and leave out compiling.
"""

import argparse
from functools import partial, reduce
from timeit import repeat

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.optimize import isotonic_regression

from scheffe.estimators.laws import cut_exponential, pareto
from scheffe.estimators.monotone.antitonic import antitonic


def cases(cells, d):
    """Each case's name, the masses of its cells and their widths along an axis."""
    rng = np.random.default_rng(0)
    even, growing = np.linspace(0, 1, cells + 1), np.geomspace(1, 101, cells + 1) - 1
    for name, law, edges in [("exponential", cut_exponential(d, 5), even), ("Pareto", pareto(d), growing)]:
        for power in (3, 6):
            counts = np.histogramdd(law.sample(10**power, rng), [edges] * d)[0]
            yield f"{name}, 10^{power} rows", counts, np.diff(edges)
        volume = reduce(np.multiply.outer, [np.diff(edges)] * d)
        yield f"{name}, smoothed", gaussian_filter(counts / volume, cells / 32) * volume, np.diff(edges)
        corners = np.stack(np.meshgrid(*[edges[:-1]] * d), axis=-1)
        yield f"{name}, true density", law.pdf(corners) * volume, np.diff(edges)
    counts = rng.poisson(10, (cells,) * d).astype(float)
    yield "uniform, 10 rows a cell", counts, np.diff(even)
    yield "uniform, smoothed", gaussian_filter(counts, cells / 32), np.diff(even)
    hump = np.exp(-(((even[1:] - 0.3) / 0.15) ** 2) / 2)
    yield "normal, not decreasing", reduce(np.multiply.outer, [hump] * d), np.diff(even)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1)
    runs = parser.parse_args().runs
    print("| Cells | Input | Seconds | SciPy on one axis |\n| --- | --- | --- | --- |")
    for cells, d in [(256, 2), (96, 3)]:
        antitonic(np.ones((2,) * d), [np.ones(2)] * d)
        for name, mass, widths in cases(cells, d):
            volume = reduce(np.multiply.outer, [widths] * d).ravel()
            peer = partial(isotonic_regression, mass.ravel() / volume, weights=volume, increasing=False)
            calls = partial(antitonic, mass, [widths] * d), peer
            ours, theirs = (min(repeat(call, number=1, repeat=runs)) for call in calls)
            print(f"| {cells}^{d} | {name} | {ours:.3f} | {theirs:.4f} |", flush=True)


if __name__ == "__main__":
    main()
