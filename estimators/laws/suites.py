"""The suites of test laws by name. Among them all, one name means one law."""

from scheffe.estimators.laws.berlinet_devroye import BERLINET_DEVROYE
from scheffe.estimators.laws.bivariate import BIVARIATE
from scheffe.estimators.laws.decreasing import DECREASING
from scheffe.estimators.laws.law import named
from scheffe.estimators.laws.many_columns import MANY_COLUMNS
from scheffe.estimators.laws.marron_wand import MARRON_WAND

SUITES = {
    "berlinet-devroye": BERLINET_DEVROYE,
    "marron-wand": MARRON_WAND,
    "bivariate": named({f"{name} in 2 columns": law for name, law in BIVARIATE.items()}),
    "decreasing": DECREASING,
    "many-columns": MANY_COLUMNS,
}
LAWS = {name: law for suite in SUITES.values() for name, law in suite.items()}
