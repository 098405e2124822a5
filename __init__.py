"""Density estimation for tables of any size.

Names load when first used, so that the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scheffe.estimators.errors import InputError as InputError
    from scheffe.pipeline.api import fit as fit
    from scheffe.pipeline.api import open as open
    from scheffe.pipeline.api import refit as refit
    from scheffe.pipeline.estimate import Estimate as Estimate
    from scheffe.pipeline.estimate import Groups as Groups
    from scheffe.pipeline.rivals import distance as distance
    from scheffe.pipeline.rivals import select as select

__version__ = "0.1.0"

_HOMES = {
    "Estimate": "pipeline.estimate",
    "Groups": "pipeline.estimate",
    "InputError": "estimators.errors",
    "fit": "pipeline.api",
    "open": "pipeline.api",
    "refit": "pipeline.api",
    "distance": "pipeline.rivals",
    "select": "pipeline.rivals",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'scheffe' has no attribute '{name}'")
    return getattr(import_module(f"scheffe.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
