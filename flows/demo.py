"""The whole pipeline on a generated table, with nothing to start by hand."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client
from matplotlib.figure import Figure
from scipy import stats

from scheffe.estimators.errors import InputError
from scheffe.estimators.laws import true_error
from scheffe.estimators.laws.law import from_scipy, mixture
from scheffe.flows.fitting import run_here
from scheffe.pipeline.estimate import Estimate
from scheffe.pipeline.figures import save_figure
from scheffe.pipeline.report import Table

_FILES = 8
_JOB = """\
# Written by `scheffe demo`, which replaces this folder's files each time.
name = "demo"
source = "table/*.parquet"
columns = ["latency"]
output = "demo.zarr"
"""
_LAW = mixture(
    (0.3, from_scipy(stats.lognorm(0.3, scale=12))),
    (0.6, from_scipy(stats.lognorm(0.4, scale=45))),
    (0.1, from_scipy(stats.uniform(100, 20))),
)


def run_demo(folder: Path, rows: int) -> list[Table]:
    """Write a table, a job file, a store and a plot in a folder, and report the stated and the true error."""
    job = _write_job(folder)
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        sizes = np.diff(np.linspace(0, rows, _FILES + 1).astype(int)).tolist()
        client.gather(client.map(_write_part, range(_FILES), sizes, folder=folder.resolve() / "table"))
        estimate = Estimate(run_here(job))

    def paint(figure: Figure) -> None:
        ax = estimate.plot(figure.add_subplot(), scale="linear")
        x = np.linspace(ax.get_xlim()[0], ax.get_xlim()[1], 1000)
        ax.plot(x, _LAW.pdf(x), "k:", linewidth=1, label="the true density")
        ax.legend(frameon=False)

    save_figure(paint, folder / "demo.png")
    facts = [
        ("rows", f"{estimate.rows:,}"),
        ("chosen", estimate.chosen),
        ("stated L1 error", f"{estimate.l1_error:.4f}"),
        ("true L1 error", f"{true_error(estimate.pdf, _LAW):.4f}"),
        ("store", str(folder / "demo.zarr")),
        ("plot", str(folder / "demo.png")),
    ]
    return [Table("", (), facts)]


def _write_job(folder: Path) -> Path:
    job = folder / "demo.toml"
    if not (job.is_file() and job.read_bytes().startswith(_JOB[:27].encode())):
        own = [folder / name for name in ("demo.toml", "demo.png", "demo.zarr", "table")]
        if taken := [path for path in own if path.exists()] + [folder] * folder.is_file():
            raise InputError(
                f"{taken[0]} exists and is not the demo's, so it is left alone. Choose another folder."
            )
    (folder / "table").mkdir(parents=True, exist_ok=True)
    job.write_text(_JOB)
    return job


def _write_part(index: int, rows: int, folder: Path) -> None:
    values = _LAW.sample(rows, np.random.default_rng(index))
    pq.write_table(pa.table({"latency": values}), folder / f"part-{index}.parquet", use_dictionary=False)
