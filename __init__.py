"""Density estimation for tables of any size.

Names load when first used, so that the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from scheffe import numba_cache

if TYPE_CHECKING:
    from scheffe.estimators.bounds import assouad as assouad
    from scheffe.estimators.bounds import fano as fano
    from scheffe.estimators.errors import EvidenceWarning as EvidenceWarning
    from scheffe.estimators.errors import InputError as InputError
    from scheffe.estimators.laws.difficulty import difficulty as difficulty
    from scheffe.pipeline.analysis.comparing import compare as compare
    from scheffe.pipeline.analysis.comparison import Comparison as Comparison
    from scheffe.pipeline.analysis.comparison import ProfileComparison as ProfileComparison
    from scheffe.pipeline.analysis.evaluation import evaluate as evaluate
    from scheffe.pipeline.analysis.planning import plan as plan
    from scheffe.pipeline.analysis.rivals import distance as distance
    from scheffe.pipeline.analysis.rivals import select as select
    from scheffe.pipeline.api import fit as fit
    from scheffe.pipeline.api import merge as merge
    from scheffe.pipeline.api import profile as profile
    from scheffe.pipeline.api import refit as refit
    from scheffe.pipeline.api import update as update
    from scheffe.pipeline.pages.page import report as report
    from scheffe.pipeline.results.categories import Categories as Categories
    from scheffe.pipeline.results.categories import CategoryGroups as CategoryGroups
    from scheffe.pipeline.results.estimate import Estimate as Estimate
    from scheffe.pipeline.results.estimate import Groups as Groups
    from scheffe.pipeline.results.load import open as open
    from scheffe.pipeline.results.profile import Profile as Profile
    from scheffe.pipeline.rows.detection import detect as detect
    from scheffe.pipeline.rows.sampling import sample as sample
    from scheffe.pipeline.rows.scoring import score as score
    from scheffe.pipeline.studies.running import study as study

__version__ = "0.2.0"

numba_cache.provide()

_HOMES = {
    "Estimate": "pipeline.results.estimate",
    "Groups": "pipeline.results.estimate",
    "profile": "pipeline.api",
    "Profile": "pipeline.results.profile",
    "Categories": "pipeline.results.categories",
    "CategoryGroups": "pipeline.results.categories",
    "ProfileComparison": "pipeline.analysis.comparison",
    "report": "pipeline.pages.page",
    "InputError": "estimators.errors",
    "EvidenceWarning": "estimators.errors",
    "fit": "pipeline.api",
    "merge": "pipeline.api",
    "open": "pipeline.results.load",
    "update": "pipeline.api",
    "refit": "pipeline.api",
    "Comparison": "pipeline.analysis.comparison",
    "compare": "pipeline.analysis.comparing",
    "evaluate": "pipeline.analysis.evaluation",
    "distance": "pipeline.analysis.rivals",
    "select": "pipeline.analysis.rivals",
    "score": "pipeline.rows.scoring",
    "sample": "pipeline.rows.sampling",
    "detect": "pipeline.rows.detection",
    "study": "pipeline.studies.running",
    "plan": "pipeline.analysis.planning",
    "assouad": "estimators.bounds",
    "fano": "estimators.bounds",
    "difficulty": "estimators.laws.difficulty",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'scheffe' has no attribute '{name}'")
    return getattr(import_module(f"scheffe.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
