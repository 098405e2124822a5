"""An install and a home that cannot be written."""

import shutil
from pathlib import Path

import pytest
from faults.stack import HANG

import scheffe

FIT = """
import glob, os, stat
import numba, scheffe
assert scheffe.__file__.startswith(os.getcwd())
print(scheffe.fit([1.0, 2.0, 4.0], method="histogram").rows, "rows")
(cache,) = glob.glob("tmp/*")
print(stat.filemode(os.stat(cache).st_mode), bool(glob.glob(cache + "/*/*.nbi")))
"""


@pytest.fixture
def python(stack):
    """Run a program beside a copy of the package. Root ignores modes, so files are in the caches' way."""
    others = shutil.ignore_patterns(".*", "__pycache__", "tests", "docs", "examples", "benchmarks", "build")
    copy = shutil.copytree(Path(scheffe.__file__).parent, stack.folder / "scheffe", ignore=others)
    for module in copy.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    (stack.folder / "file").touch()
    (stack.folder / "tmp").mkdir()

    def run(program, home):
        places = {"HOME": home, "XDG_CACHE_HOME": f"{home}/.cache", "TMPDIR": "tmp"}
        places = {name: str(stack.folder / place) for name, place in places.items()}
        process = stack.python("-c", program, NUMBA_CACHE_DIR="", **places)
        assert process.wait(HANG) == 0, process.said
        return process.said

    return run


@pytest.mark.slow
def test_fit_compiles_into_a_private_folder_and_removes_it(python):
    # A program that has imported numba first has had its settings read already.
    assert python(FIT, home="file") == "3 rows\ndrwx------ True\n"
    assert not list(Path("tmp").iterdir())


def test_a_home_that_can_be_written_keeps_the_cache(python):
    program = "import os, scheffe; print(os.listdir('tmp'), repr(os.environ['NUMBA_CACHE_DIR']))"
    assert python(program, home="new") == "[] ''\n"
