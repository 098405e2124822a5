"""Test laws with known densities, and the true error of an estimate of one."""

from scheffe.estimators.laws.berlinet_devroye import BERLINET_DEVROYE
from scheffe.estimators.laws.bivariate import BIVARIATE
from scheffe.estimators.laws.decreasing import DECREASING, beta_conditionals, burr, cut_exponential, pareto
from scheffe.estimators.laws.error import true_error
from scheffe.estimators.laws.law import Law
from scheffe.estimators.laws.marron_wand import MARRON_WAND
from scheffe.estimators.laws.suites import LAWS, SUITES

__all__ = [
    "BERLINET_DEVROYE",
    "BIVARIATE",
    "DECREASING",
    "LAWS",
    "MARRON_WAND",
    "SUITES",
    "Law",
    "beta_conditionals",
    "burr",
    "cut_exponential",
    "pareto",
    "true_error",
]
