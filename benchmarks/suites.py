"""A suite of laws beside the shipped ones."""

from scipy import stats

from scheffe.estimators.laws.law import from_scipy, mixture, named


def _mixed(*terms):
    return mixture(*((weight, from_scipy(frozen)) for weight, frozen in terms))


# Laws from neither published suite, in assorted units: a gain that shows only on those suites is tuning.
OTHERS = named(
    {
        "gamma (3)": from_scipy(stats.gamma(3, scale=40)),
        "Weibull (0.7)": from_scipy(stats.weibull_min(0.7, scale=1e3)),
        "Weibull (5)": from_scipy(stats.weibull_min(5)),
        "t (3)": from_scipy(stats.t(3, scale=0.01)),
        "arcsine": from_scipy(stats.arcsine()),
        "beta (2,8)": from_scipy(stats.beta(2, 8)),
        "skew normal": from_scipy(stats.skewnorm(6, loc=1e6, scale=5)),
        "log-logistic": from_scipy(stats.fisk(1.5, scale=2e4)),
        "log-uniform": from_scipy(stats.loguniform(1e-3, 1e3)),
        "truncated normal": from_scipy(stats.truncnorm(-0.5, 2)),
        "trapezoid": from_scipy(stats.trapezoid(0.1, 0.6, loc=-7, scale=3)),
        "latency": _mixed(
            (0.7, stats.lognorm(0.25, scale=2)),
            (0.28, stats.lognorm(0.6, scale=45)),
            (0.02, stats.lognorm(0.05, scale=1000)),
        ),
        "retries": _mixed(*((0.3**k, stats.expon(100 * k, 20)) for k in range(4))),
        "steps on a slope": _mixed(
            (3, stats.triang(0, 0, 10)), *((1, stats.uniform(0, b)) for b in (2, 5, 7))
        ),
        "lines on a background": _mixed(
            (0.85, stats.truncexpon(4, scale=25)), (0.1, stats.norm(30, 0.4)), (0.05, stats.laplace(66, 0.2))
        ),
    }
)
