"""Every `python` and `sh` block of the manual runs, in its page's order, beside a copy of `examples/`.

A block under the line `<!-- not run -->` is passed over.
"""

import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib import pyplot

ROOT = Path(__file__).resolve().parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual") / "examples"
    shutil.copytree(ROOT / "examples", folder, ignore=shutil.ignore_patterns("results", "*.parquet"))
    for script in ("flights.py", "orders.py", "payments.py"):
        runpy.run_path(str(folder / script))
    return folder


@pytest.mark.usefixtures("prefect_server")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_blocks(page, examples, cli):
    shutil.copytree(examples, "examples")
    text, names = page.read_text("utf-8"), {}
    for block in BLOCK.finditer(text):
        skipped, language, code = block.groups()
        if language == "python" and not skipped:
            # Blank lines in front make a traceback point at the page's own line.
            exec(compile("\n" * text.count("\n", 0, block.start(3)) + code, page, "exec"), names)
        elif language == "sh" and not skipped:
            for line in code.replace("\\\n", " ").splitlines():
                if line.startswith("scheffe "):
                    cli(line.removeprefix("scheffe "))
                else:
                    subprocess.run(re.sub("^python ", f"{sys.executable} ", line), shell=True, check=True)
    pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\(([^):#]+)[)#]", BLOCK.sub("", page.read_text("utf-8")))
    assert [target for target in targets if not (page.parent / target).exists()] == []
