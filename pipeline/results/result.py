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
    """The base of every public result: a view of one record, which can be saved, plotted and exported."""

    def __init__(self, record: Held) -> None:
        self.record = record

    @property
    def rows(self) -> int:
        """The number of rows that were used."""
        return self.record.rows

    @property
    def skipped(self) -> dict[str, int]:
        """The number of rows that were left out, by reason, such as "missing" or "infinite"."""
        return self.record.all_skipped

    def summary(self) -> Document:
        """The result in brief, as a dict of JSON values. It is what `scheffe show --json` prints."""
        return summary.describe(self.record)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result as a Zarr store, which `scheffe.open` reads.

        Parameters
        ----------
        path
            A folder or a URL. It replaces an earlier result at that path, and nothing else.
        """
        from scheffe.storage.store import write_record

        write_record(self.record, path)

    def to_xarray(self) -> "xarray.Dataset":
        """The result as an xarray dataset: the same that `xarray.open_zarr` reads from its store."""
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
        """The result as a tidy table, which is the one that `scheffe export` writes.

        Parameters
        ----------
        quantiles
            The probabilities of the quantiles to give. By default nine, from 0.01 to 0.999.
        above
            Thresholds to give the probability above: a value, a list, or a mapping from column to either.

        Returns
        -------
        pandas.DataFrame
            A row for each statistic of each column and group.
        """
        from scheffe.pipeline.display.tidy import Exported, asked, tidy_table

        return (
            tidy_table([Exported("", self.record)], asked(quantiles, above)).drop_columns("store").to_pandas()
        )

    def plot(self, ax: "Axes | None" = None, *, view: str = "density", scale: str = "auto") -> Any:
        """Draw the result with Matplotlib.

        Parameters
        ----------
        ax
            The axes to draw on. By default, those of a new pyplot figure.
        view
            "density", "cdf" or "survival".
        scale
            "auto", "linear" or "log".

        Returns
        -------
        Axes or numpy.ndarray
            The axes, or an array of them if there are several panels.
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
