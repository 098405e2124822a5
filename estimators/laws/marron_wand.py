"""The 15 normal mixtures of Marron and Wand (1992), "Exact mean integrated squared error", Table 1."""

from scipy import stats

from scheffe.estimators.laws.law import Law, from_scipy, mixture, named


def normals(*terms: tuple[float, float, float]) -> Law:
    """The mixture of normal laws, from (weight, mean, standard deviation) triples."""
    return mixture(*((weight, from_scipy(stats.norm(mean, sd))) for weight, mean, sd in terms))


def _pair(weight: float, mean: float, sd: float) -> list[tuple[float, float, float]]:
    return [(weight, -mean, sd), (weight, mean, sd)]


MARRON_WAND = named(
    {
        "Gaussian": normals((1, 0, 1)),
        "skewed unimodal": normals((1 / 5, 0, 1), (1 / 5, 1 / 2, 2 / 3), (3 / 5, 13 / 12, 5 / 9)),
        "strongly skewed": normals(*((1 / 8, 3 * ((2 / 3) ** k - 1), (2 / 3) ** k) for k in range(8))),
        "kurtotic unimodal": normals((2 / 3, 0, 1), (1 / 3, 0, 1 / 10)),
        "outlier": normals((1 / 10, 0, 1), (9 / 10, 0, 1 / 10)),
        "bimodal": normals(*_pair(1 / 2, 1, 2 / 3)),
        "separated bimodal": normals(*_pair(1 / 2, 3 / 2, 1 / 2)),
        "skewed bimodal": normals((3 / 4, 0, 1), (1 / 4, 3 / 2, 1 / 3)),
        "trimodal": normals(*_pair(9 / 20, 6 / 5, 3 / 5), (1 / 10, 0, 1 / 4)),
        "claw": normals((1 / 2, 0, 1), *((1 / 10, k / 2 - 1, 1 / 10) for k in range(5))),
        "double claw": normals(
            *_pair(49 / 100, 1, 2 / 3), *((1 / 350, (k - 3) / 2, 1 / 100) for k in range(7))
        ),
        "asymmetric claw": normals(
            (1 / 2, 0, 1), *((2 ** (1 - k) / 31, k + 1 / 2, 2**-k / 10) for k in range(-2, 3))
        ),
        "asymmetric double claw": normals(
            *_pair(46 / 100, 1, 2 / 3),
            *((1 / 300, -k / 2, 1 / 100) for k in (1, 2, 3)),
            *((7 / 300, k / 2, 7 / 100) for k in (1, 2, 3)),
        ),
        "smooth comb": normals(
            *((2 ** (5 - k) / 63, (65 - 96 / 2**k) / 21, 2 ** (5 - k) / 63) for k in range(6))
        ),
        "discrete comb": normals(
            *((2 / 7, (12 * k - 15) / 7, 2 / 7) for k in (0, 1, 2)),
            *((1 / 21, 2 * k / 7, 1 / 21) for k in (8, 9, 10)),
        ),
    }
)
