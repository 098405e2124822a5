"""The 0.99999 quantile from 10^4 rows, beside SciPy's generalised Pareto fit to the top 2%.

python benchmarks/tails.py
"""

import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy import stats
from tables import line

import scheffe

ROWS, BEYOND, TOP, REPEATS = 10**4, 1e-5, 0.02, 40
LIGHT = {
    "normal": stats.norm(),
    "exponential": stats.expon(),
    "gamma (2)": stats.gamma(2),
    "Weibull (1.5)": stats.weibull_min(1.5),
    "Gumbel": stats.gumbel_r(),
    "Laplace": stats.laplace(),
}
HEAVY = {
    "lognormal": stats.lognorm(1),
    "Weibull (0.6)": stats.weibull_min(0.6),
    "t (4)": stats.t(4),
    "Pareto (2)": stats.pareto(2),
    "log-logistic (3)": stats.fisk(3),
    "Lomax (1.2)": stats.lomax(1.2),
}


def measure(law):
    """The mean log errors of scheffe and of SciPy, and the share of the intervals that cover."""
    warnings.simplefilter("ignore", scheffe.EvidenceWarning)
    true, found = law.isf(BEYOND), []
    for seed in range(REPEATS):
        x = law.rvs(ROWS, random_state=np.random.default_rng([seed, 1]))
        estimate, threshold = scheffe.fit(x), np.quantile(x, 1 - TOP)
        shape, _, scale = stats.genpareto.fit(x[x > threshold] - threshold, floc=0)
        both = estimate.quantile(1 - BEYOND), stats.genpareto.isf(BEYOND / TOP, shape, threshold, scale)
        low, high = estimate.quantile_interval(1 - BEYOND)
        found.append([*np.abs(np.log(np.array(both) / true)), low <= true <= high])
    return np.mean(found, axis=0)


if __name__ == "__main__":
    laws = LIGHT | HEAVY
    with ProcessPoolExecutor() as pool:
        figures = dict(zip(laws, pool.map(measure, laws.values()), strict=True))
    for title, names in {"light": LIGHT, "heavy": HEAVY, "all": laws}.items():
        figures[title] = np.mean([figures[name] for name in names], axis=0)
    line("law", "log error", "SciPy's", "ratio", "coverage")
    for name, (ours, theirs, covered) in figures.items():
        line(name, ours, theirs, ours / theirs, covered)
