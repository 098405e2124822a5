"""The wheel holds the package and nothing else, and works outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr

ROOT = Path(__file__).resolve().parents[1]
UNSHIPPED = {"benchmarks", "deploy", "docs", "examples", "tests"}


def run(*command, folder):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["PREFECT_HOME"] = str(folder / "prefect")
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """A copy of the checkout without what earlier builds and runs left in it."""
    leftovers = shutil.ignore_patterns(".*", "__pycache__", "build", "dist", "*.egg-info", "*.zarr", "*-demo")
    return shutil.copytree(ROOT, tmp_path_factory.mktemp("checkout") / "tree", ignore=leftovers)


@pytest.fixture(scope="module")
def wheel(tree, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "build", "--outdir", folder, tree, folder=folder)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def scripts(wheel, tmp_path_factory):
    """The commands of a new environment that holds the wheel, and borrows this one's other packages."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, symlinks=True)
    paths = sysconfig.get_paths("venv", vars={"base": folder, "platbase": folder})
    python = Path(paths["scripts"]) / "python"
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-deps",
        "--no-index",
        wheel,
        folder=folder,
    )
    # Python reads no .pth files in a folder that is added this way, so the editable install stays out.
    (Path(paths["purelib"]) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return python.parent


def test_it_holds_every_source_module_and_nothing_else(tree, wheel):
    modules = [path.relative_to(tree) for path in (*tree.rglob("*.py"), *tree.rglob("templates/*"))]
    sources = {f"scheffe/{path.as_posix()}" for path in modules if path.parts[0] not in UNSHIPPED}
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
    metadata = {name for name in names if ".dist-info/" in name}
    assert names - metadata == sources | {"scheffe/py.typed"}
    assert any(name.endswith("/LICENSE") for name in metadata)


def test_the_installed_copy_is_the_one_imported(scripts, tmp_path):
    found = run(scripts / "python", "-c", "import scheffe; print(scheffe.__file__)", folder=tmp_path)
    assert Path(found.strip()).is_relative_to(scripts.parent)


@pytest.mark.slow
def test_fit(scripts, tmp_path):
    pq.write_table(pa.table({"x": np.random.default_rng(0).normal(5, 1, 20_000)}), tmp_path / "rows.parquet")
    run(scripts / "scheffe", "fit", "rows.parquet", "-c", "x", "-o", "x.zarr", folder=tmp_path)
    assert json.loads(run(scripts / "scheffe", "show", "x.zarr", "--json", folder=tmp_path))["rows"] == 20_000
    store = xr.open_zarr(tmp_path / "x.zarr")
    assert float((store["x"] * store["mass"]).sum()) == pytest.approx(5, abs=0.03)


@pytest.mark.slow
def test_demo(scripts, tmp_path):
    run(scripts / "scheffe", "demo", "-o", "demo", "--rows", "200000", folder=tmp_path)
    (store,) = (tmp_path / "demo").glob("*.zarr")
    assert int(xr.open_zarr(store)["rows"].sum()) == 200_000
    assert list((tmp_path / "demo").glob("*.png"))
    assert "4 of 12 columns and 1 pair changed" in (tmp_path / "demo/drift.html").read_text()
