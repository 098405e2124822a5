"""The methods by name, and what each accepts. Nothing heavy is imported until one runs."""

from dataclasses import dataclass

KERNEL_NAMES = ("box", "triangular", "epanechnikov", "gaussian", "order4", "flat-top")
BANDWIDTH_RULES = ("minimum-distance", "plug-in", "cross-validation", "silverman", "scott")


@dataclass(frozen=True)
class Method:
    function: str
    """As module:name within this package. It takes a `Task` and returns a `Step`."""
    most_columns: int
    """The most columns that it takes on a grid."""
    options: tuple[str, ...] = ()
    """The settings that it takes."""


METHODS = {
    # With no shape, `auto` is the estimate that the others' errors are stated against, and needs no function.
    "auto": Method("decreasing:decreasing", 3, ("shape", "period")),
    "histogram": Method("histogram:histogram", 3, ("bins", "period")),
    "tree": Method("tree:tree", 3),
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
COPULA_METHODS = ("auto", "tree")
"""The methods that also take text, and more columns than a grid can have."""
MOST_COLUMNS = 20
