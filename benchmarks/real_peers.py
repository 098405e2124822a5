"""Python's estimators of one column, on the cases in a folder, as in real_peers.R."""

import sys
import warnings
from pathlib import Path

import arviz
import numpy as np
from KDEpy.bw_selection import improved_sheather_jones
from pyvinecopulib.core import Kde1d
from scipy.special import ndtr
from sklearn.mixture import GaussianMixture

MOST_COMPONENTS = 9


def vine(rows, edges):
    return Kde1d().fit(rows).cdf(edges)


def mixture(rows, edges):
    """As many components as BIC asks for."""
    mean, spread = rows.mean(), rows.std()
    z = (rows[:, None] - mean) / spread
    fits = (GaussianMixture(k + 1, random_state=0).fit(z) for k in range(MOST_COMPONENTS))
    best = min(fits, key=lambda fit: fit.bic(z))
    scores = ((edges[:, None] - mean) / spread - best.means_.ravel()) / np.sqrt(best.covariances_.ravel())
    return ndtr(scores) @ best.weights_


def arviz_kde(rows, edges):
    x, heights = arviz.kde(rows)
    passed = np.append(0, np.cumsum(heights))
    step = x[1] - x[0]
    return np.interp(edges, np.append(x - step / 2, x[-1] + step / 2), passed / passed[-1])


def isj(rows, edges):
    h = rows.std() * improved_sheather_jones(((rows - rows.mean()) / rows.std())[:, None])
    return ndtr((edges[:, None] - rows) / h).mean(axis=1)


PEERS = {"pyvinecopulib": vine, "scikit-learn": mixture, "ArviZ": arviz_kde, "KDEpy": isj}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for case in sorted(Path(sys.argv[1]).glob("*.case")):
        numbers = [np.array(line.split(), dtype=float) for line in case.read_text().splitlines()]
        for name, peer in PEERS.items():
            if not (output := case.with_suffix(f".{name}")).exists():
                try:
                    np.savetxt(output, peer(*numbers))
                except (ValueError, RuntimeError):
                    output.write_text("nan")
