"""The 28 densities of Berlinet and Devroye (1994), "A comparison of kernel density estimates".

Their names, order and parameters are those of the R package benchden.
"""

import numpy as np
from scipy import special, stats

from scheffe.estimators.laws.law import Law, from_scipy, mixture, named, on_interval, symmetrised
from scheffe.estimators.laws.marron_wand import MARRON_WAND, normals


def _uniforms(*terms: tuple[float, float, float]) -> Law:
    return mixture(*((weight, from_scipy(stats.uniform(a, b - a))) for weight, a, b in terms))


def _triangle(centre: float) -> Law:
    return from_scipy(stats.triang(1 / 2, centre - 1, 2))


# exp(−2/U). About 0.27% of it lies below the least positive float, and is drawn as exactly 0.
_HALF_MATTERHORN = on_interval(
    0,
    np.exp(-2),
    lambda x: 2 / special.xlogy(np.sqrt(x), x) ** 2,
    lambda x: -2 / np.log(x),
    lambda u: np.exp(-2 / u),
)
# The product of two uniforms, which is exp(−G) for G a gamma(2).
_LOGARITHMIC_PEAK = on_interval(
    0,
    1,
    lambda x: -np.log(x),
    lambda x: x - special.xlogy(x, x),
    lambda u: np.exp(-special.gammainccinv(2, u)),
)
# 0.1 + B³ for B a beta(3, 2).
_HALF_CALIPER = on_interval(
    0.1,
    1.1,
    lambda x: 4 * (1 - np.cbrt(x - 0.1)),
    lambda x: (x - 0.1) * (4 - 3 * np.cbrt(x - 0.1)),
    lambda u: 0.1 + special.betaincinv(3, 2, u) ** 3,
)
# |Z|³ for Z a standard normal.
_HALF_NORMAL_CUBED = on_interval(
    0,
    np.inf,
    lambda x: stats.halfnorm.pdf(np.cbrt(x)) / (3 * np.cbrt(x) ** 2),
    lambda x: stats.halfnorm.cdf(np.cbrt(x)),
    lambda u: stats.halfnorm.ppf(u) ** 3,
)

BERLINET_DEVROYE = named(
    {
        "uniform": from_scipy(stats.uniform()),
        "exponential": from_scipy(stats.expon()),
        "Maxwell": from_scipy(stats.rayleigh()),
        "double exponential": from_scipy(stats.laplace()),
        "logistic": from_scipy(stats.logistic()),
        "Cauchy": from_scipy(stats.cauchy()),
        "extreme value": from_scipy(stats.gumbel_r()),
        "infinite peak": from_scipy(stats.powerlaw(1 / 2)),
        "Pareto": from_scipy(stats.pareto(1 / 2)),
        "symmetric Pareto": symmetrised(from_scipy(stats.lomax(1 / 2))),
        "normal": from_scipy(stats.norm()),
        "lognormal": from_scipy(stats.lognorm(1)),
        "uniform scale mixture": _uniforms((1 / 2, -1 / 2, 1 / 2), (1 / 2, -5, 5)),
        "Matterhorn": symmetrised(_HALF_MATTERHORN),
        "logarithmic peak": _LOGARITHMIC_PEAK,
        "isosceles triangle": _triangle(0),
        "beta (2,2)": from_scipy(stats.beta(2, 2)),
        "chi-square (1)": from_scipy(stats.chi2(1)),
        "normal cubed": symmetrised(_HALF_NORMAL_CUBED),
        "inverse exponential": from_scipy(stats.invweibull(1 / 2)),
        "Marronite": normals((1 / 3, -20, 1 / 4), (2 / 3, 0, 1)),
        "skewed bimodal": MARRON_WAND["skewed bimodal"],
        "claw": MARRON_WAND["claw"],
        "smooth comb": MARRON_WAND["smooth comb"],
        "caliper": symmetrised(_HALF_CALIPER),
        "trimodal uniform": _uniforms((1 / 4, -20.1, -20), (1 / 2, -1, 1), (1 / 4, 20, 20.1)),
        "sawtooth": mixture(*((1 / 10, _triangle(centre)) for centre in range(-9, 10, 2))),
        "bilogarithmic peak": symmetrised(_LOGARITHMIC_PEAK, centre=1 / 2),
    }
)
