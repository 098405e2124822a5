"""The methods by name, and what each accepts. Nothing heavy is imported until one runs."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scheffe.estimators.fit import Fit
    from scheffe.estimators.methods.task import Task

KERNEL_NAMES = ("box", "triangular", "epanechnikov", "gaussian", "order4", "flat-top")
BANDWIDTH_RULES = ("minimum-distance", "plug-in", "cross-validation", "silverman", "scott")


@dataclass(frozen=True)
class Method:
    home: str
    """The function, as module:name within this package."""
    most_columns: int
    options: tuple[str, ...] = ()

    def load(self) -> Callable[["Task"], list["Fit"]]:
        module, _, name = self.home.partition(":")
        function: Any = getattr(import_module(f"{__package__}.{module}"), name)
        return function  # type: ignore[no-any-return]


METHODS = {
    "auto": Method("auto:auto", 3, ("shape", "period")),
    "histogram": Method("histogram:histogram", 3, ("bins", "period")),
    "kernel": Method("kernel:kernel", 3, ("kernel", "bandwidth", "period")),
    "transformed-kernel": Method("transformed:transformed_kernel", 3, ("kernel", "bandwidth")),
    "nearest-neighbour": Method("neighbours:nearest_neighbour", 2, ("neighbours",)),
    "grenander": Method("decreasing:grenander", 1),
    "birge": Method("decreasing:birge", 6, ("peak",)),
    "variable-kernel": Method("decreasing:variable_kernel", 3, ("peak",)),
    "polynomial-bandwidth": Method("decreasing:polynomial_bandwidth", 3, ("degree",)),
    "block-decreasing": Method("decreasing:block_decreasing", 3, ("bins",)),
    "lipschitz": Method("lipschitz:lipschitz", 1, ("slope",)),
    "parametric": Method("parametric:parametric", 1, ("family", "metric")),
}
