"""Other estimators of many columns, and the judges of rows, for many_columns.py and rows.py.

python benchmarks/many_peers.py TASK IN.npz OUT.npz
"""

import sys
import time
import warnings

import numpy as np
import pyvinecopulib as pv
from pyvinecopulib.families import clayton, frank, gaussian, gumbel, indep, tll
from scipy.stats import gaussian_kde
from sklearn.ensemble import HistGradientBoostingClassifier, IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import StratifiedKFold, cross_val_predict

COMPONENTS = (1, 2, 4, 8, 16, 32)
FAMILIES = [indep, gaussian, clayton, gumbel, frank, tll]
"""With all its families, one fit of ten columns takes hours."""


def best_mixture(rows):
    """As many components as BIC asks for, on standardised columns."""
    mean, spread = rows.mean(axis=0), rows.std(axis=0)
    z = (rows - mean) / spread
    return (
        min((GaussianMixture(k, random_state=0).fit(z) for k in COMPONENTS), key=lambda fit: fit.bic(z)),
        mean,
        spread,
    )


def mixture(rows):
    best, mean, spread = best_mixture(rows)
    return lambda x: np.exp(best.score_samples((x - mean) / spread)) / spread.prod()


def margin(x):
    """Its kernel estimate, as a cdf and a density. Its grid cannot hold heavy tails, so those are drawn
    in."""
    if x.min() >= 0:
        estimate = pv.Kde1d(xmin=0.0).fit(x)
        return estimate.cdf, estimate.pdf
    spread = np.ptp(np.quantile(x, [0.25, 0.75]))
    unit = spread * (1 if np.ptp(x) > 15 * spread else 1e3)
    estimate = pv.Kde1d().fit(np.arcsinh(x / unit))
    return lambda y: estimate.cdf(
        np.arcsinh(y / unit)
    ), lambda y: estimate.pdf(np.arcsinh(y / unit)) / np.hypot(y, unit)


def vine(rows):
    cdfs, pdfs = zip(*map(margin, rows.T.copy()), strict=True)

    def each(functions, x):
        return np.column_stack([own(y) for own, y in zip(functions, x.T.copy(), strict=True)])

    controls = pv.FitControlsVinecop(FAMILIES)
    copula = pv.Vinecop.from_data(each(cdfs, rows).clip(1e-10, 1 - 1e-10), controls)
    return lambda x: copula.pdf(each(cdfs, x).clip(1e-10, 1 - 1e-10)) * each(pdfs, x).prod(axis=1)


def kernel(rows):
    estimate = gaussian_kde(rows.T)
    return lambda x: np.append(estimate(x[:4096].T), np.full(len(x) - 4096, np.nan))


ESTIMATORS = {"scikit-learn": mixture, "pyvinecopulib": vine, "SciPy": kernel}


def densities(rows, points):
    """Each one's density at the points, and the seconds that its fit took."""
    found = {}
    for name, estimator in ESTIMATORS.items():
        start = time.perf_counter()
        pdf = estimator(rows)
        found |= {f"{name} seconds": time.perf_counter() - start, name: pdf(points)}
    return found


def vine_seconds(rows):
    start = time.perf_counter()
    vine(rows)
    return {"seconds": time.perf_counter() - start}


def mixture_draws(rows, size):
    best, mean, spread = best_mixture(rows)
    return {"drawn": best.sample(int(size))[0] * spread + mean}


def classifier(real, drawn, labelled):
    """The cross-validated AUC of boosted trees that tell real rows from drawn ones."""
    rows, truth = np.vstack([real, drawn]), np.arange(len(real) + len(drawn)) < len(real)
    trees = HistGradientBoostingClassifier(categorical_features=labelled, random_state=0)
    votes = cross_val_predict(
        trees, rows, truth, cv=StratifiedKFold(5, shuffle=True, random_state=0), method="predict_proba"
    )
    return {"auc": roc_auc_score(truth, votes[:, 1])}


def forest(rows, points):
    return {"scores": IsolationForest(n_estimators=300, random_state=0).fit(rows).score_samples(points)}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    task, given, output = sys.argv[1:]
    np.savez(output, **globals()[task](**np.load(given)))
