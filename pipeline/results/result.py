"""What every result can do. Methods that plot or save import their libraries only when called."""

import os
from base64 import b64encode
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from numpy.typing import ArrayLike

from scheffe.pipeline.display import summary
from scheffe.storage.record import AnyRecord, ProfileRecord
from scheffe.storage.report import Document

if TYPE_CHECKING:
    import pandas
    import xarray
    from matplotlib.axes import Axes

Held = TypeVar("Held", bound=AnyRecord, covariant=True)


class Result(Generic[Held]):
    def __init__(self, record: Held) -> None:
        self.record = record

    @property
    def rows(self) -> int:
        """The rows used."""
        return self.record.rows

    @property
    def skipped(self) -> dict[str, int]:
        """The rows left out, by reason."""
        return self.record.all_skipped

    def summary(self) -> Document:
        """What `scheffe show --json` prints."""
        return summary.describe(self.record)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a Zarr store. It replaces an earlier result at that path, and nothing else."""
        from scheffe.storage.store import write_record

        write_record(self.record, path)

    def to_xarray(self) -> "xarray.Dataset":
        """The dataset that `xarray.open_zarr` reads from the store."""
        import xarray

        from scheffe.storage.formats import layout, profile_layout

        record: AnyRecord = self.record
        node = (
            next(profile_layout.nodes(record))[1]
            if isinstance(record, ProfileRecord)
            else layout.node(record)
        )
        return xarray.Dataset(node.variables, node.coordinates, node.attributes)

    def to_pandas(self, quantiles: ArrayLike | None = None, above: Any = None) -> "pandas.DataFrame":
        """The table that `scheffe export` writes: a row for each figure of each column and group.

        `quantiles` are probabilities. `above` is a value, a list of them, or a mapping from column to either.
        """
        from scheffe.pipeline.display.tidy import Exported, asked, tidy_table

        return (
            tidy_table([Exported("", self.record)], asked(quantiles, above)).drop_columns("store").to_pandas()
        )

    def plot(self, ax: "Axes | None" = None, *, view: str = "density", scale: str = "auto") -> Any:
        """Draw on the given axes, or on a new pyplot figure. Returns the axes, or an array of panels.

        `view` is "density", "cdf" or "survival", and `scale` is "auto", "linear" or "log".
        """
        from scheffe.pipeline.display.figures import draw

        return draw([("", self.record)], ax, view=view, scale=scale)

    def _repr_html_(self) -> str:
        """The summary and the plot, for a notebook."""
        from scheffe.pipeline.display.figures import draw, rendered
        from scheffe.pipeline.display.report import report
        from scheffe.pipeline.display.tables import html

        picture = b64encode(rendered(lambda figure: draw([("", self.record)], figure))).decode()
        image = f'<img src="data:image/png;base64,{picture}" width="720" alt="the estimated distribution">'
        return image + html(report(self.record))
