"""The whole pipeline on a generated table, with nothing to start by hand."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client

from scheffe.estimators.errors import InputError
from scheffe.estimators.laws import DECREASING
from scheffe.flows.demo_orders import write_orders
from scheffe.flows.fitting import run_here
from scheffe.pipeline.api import profile
from scheffe.pipeline.display.figures import draw, save_figure
from scheffe.pipeline.display.tables import Table
from scheffe.pipeline.display.verdicts import findings
from scheffe.pipeline.pages.page import report

_FILES = 8
"""The generated table is written as this many Parquet files."""
_LAW = "cut Pareto in 2 columns"
_PAGE_FILES = "orders", "profiles/usual.zarr", "profiles/today.zarr", "drift.html"
_JOB = f"""\
# Written by `scheffe demo`, which replaces this folder's files each time.
name = "demo"
source = "table/*.parquet"
columns = ["loss", "expense"]
output = "demo.zarr"
methods = ["birge", "variable-kernel", "polynomial-bandwidth", "block-decreasing", "auto"]

[evaluate]
against = "{_LAW}"
"""
_JOB_MARK = b"# Written by `scheffe demo`"
"""A folder is the demo's own if its job file starts so."""


def run_demo(folder: Path, rows: int) -> list[Table]:
    """Run the demo in a folder, and return the tables to print.

    It runs a job on `rows` rows of a known law, and reports each method's stated and true error. Then it
    profiles a week of orders, and writes the page of a day that went wrong.
    """
    job = _write_job(folder)
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        sizes = np.diff(np.linspace(0, rows, _FILES + 1).astype(int)).tolist()
        client.gather(client.map(_write_part, range(_FILES), sizes, folder=folder.resolve() / "table"))
        result = run_here(job)
        verdict = _write_page(folder)
    save_figure(lambda figure: draw([("", result)], figure), folder / "demo.png")
    facts = [
        ("table", f"{rows:,} rows of the {_LAW}, a block-decreasing law"),
        ("store", str(folder / "demo.zarr")),
        ("plot", str(folder / "demo.png")),
        ("page", f"{folder / 'drift.html'}: {verdict}"),
    ]
    return [Table("", (), facts), *findings(result)]


def _write_page(folder: Path) -> str:
    orders, usual, today, page = (folder.resolve() / name for name in _PAGE_FILES)
    *week, last = write_orders(orders)
    profile(week).save(usual)
    profile(last).save(today)
    return report(today, page, baseline=usual)


def _write_job(folder: Path) -> Path:
    """Write the job file and return its path. Raises `InputError` if the demo would replace other files."""
    job = folder / "demo.toml"
    if not (job.is_file() and job.read_bytes().startswith(_JOB_MARK)):
        own = [folder / name for name in ("demo.toml", "demo.png", "demo.zarr", "table", *_PAGE_FILES)]
        taken = [folder] if folder.is_file() else [path for path in own if path.exists()]
        if taken:
            raise InputError(
                f"{taken[0]} exists and is not the demo's, so it is left alone. Choose another folder."
            )
    (folder / "table").mkdir(parents=True, exist_ok=True)
    job.write_text(_JOB)
    return job


def _write_part(index: int, rows: int, folder: Path) -> None:
    loss, expense = DECREASING[_LAW].sample(rows, np.random.default_rng(index)).T
    table = pa.table({"loss": loss, "expense": expense})
    pq.write_table(table, folder / f"part-{index}.parquet", use_dictionary=False)
