# Each target sets up what it needs in .venv, at the versions in constraints.txt.

PYTHON ?= python3
LOWEST_PYTHON ?= $(PYTHON)
BIN := .venv/bin
LOWEST := .venv/lowest
PIP_INSTALL := python -m pip install --quiet --disable-pip-version-check
INSTALL := $(BIN)/$(PIP_INSTALL) --constraint constraints.txt
CONDA_CREATE = micromamba create --quiet --yes --prefix "$(CURDIR)/$@" --override-channels --channel conda-forge

# One worker more than a small machine has cores, since many tests wait for a server.
PYTEST := PATH="$(CURDIR)/.venv/seaweedfs/bin:$$PATH" $(BIN)/pytest --numprocesses 3 --dist loadgroup
PACKAGE := .venv/package/scheffe

.PHONY: demo test test-quick test-covered test-slow test-lowest lint docs bench bench-peers browser

# The tests' own processes fill the cores, and BLAS's threads would only spin beside them.
test test-quick test-slow test-lowest: export OMP_NUM_THREADS := 1

demo: .venv/installed
	$(BIN)/scheffe demo

test: .venv/compiled
	$(PYTEST) -m "not slow"

# The mathematics, the sources, the store and the commands, with no server.
test-quick: .venv/compiled
	$(PYTEST) -m "not slow" --ignore tests/estimators/methods --ignore tests/storage/sources/test_lakes.py \
		tests/estimators tests/storage/sources tests/storage/test_store.py tests/cli tests/test_cases.py \
		tests/pipeline/results/test_estimate.py tests/test_doctests.py

# The tests with their coverage, once the programs are installed without which some are skipped.
test-covered: .venv/compiled .venv/seaweedfs browser
	PYTEST_ADDOPTS=--cov $(MAKE) test

test-slow: .venv/compiled .venv/seaweedfs browser
	$(PYTEST) -m slow

# Reading, fitting, storing, merging, updating and running a job, on the lowest versions that are allowed.
# Two versions of numba would overwrite each other's cache.
test-lowest: $(LOWEST)/installed
	NUMBA_CACHE_DIR="$(CURDIR)/$(LOWEST)/numba" $(LOWEST)/bin/pytest -p no:cacheprovider \
		tests/storage/sources tests/storage/test_store.py \
		tests/plots/test_figures.py::test_atoms_are_named tests/flows/test_fitting.py \
		tests/pipeline/test_merging.py::test_large_parts_add_up_to_the_tally_of_the_whole -k "not many"

lint: .venv/installed-dev | $(PACKAGE)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd $(dir $(PACKAGE)) && MYPYPATH=. "$(CURDIR)/$(BIN)/mypy" --config-file "$(CURDIR)/pyproject.toml" -p scheffe
	$(BIN)/lint-imports --no-logo

docs: .venv/installed-dev | $(PACKAGE)
	PATH="$(CURDIR)/$(BIN):$$PATH" mkdocs build

# mypy and the reference name a package after its folder, so they see the source through links.
$(PACKAGE): pyproject.toml | $(BIN)/pip
	mkdir -p $@
	ln -sfn $(addprefix ../../../,$(wildcard *.py) py.typed cli estimators flows pipeline plots storage) $@/

# real.py and rows.py need the public tables: make bench TABLES=DIR
bench: .venv/installed-bench .venv/speed-peers/installed .venv/table-peers/installed bench-peers
	$(if $(TABLES),$(BIN)/python benchmarks/real.py --tables "$(TABLES)")
	$(if $(TABLES),$(BIN)/python benchmarks/rows.py --tables "$(TABLES)" --data "$${TMPDIR:-/tmp}/scheffe-speed-data")
	$(BIN)/python benchmarks/many_columns.py
	$(BIN)/python benchmarks/accuracy.py
	$(BIN)/python benchmarks/decreasing.py
	$(BIN)/python benchmarks/evidence.py
	$(BIN)/python benchmarks/tails.py
	$(BIN)/python benchmarks/merging.py
	$(BIN)/python benchmarks/profiles.py --data "$${TMPDIR:-/tmp}/scheffe-speed-data" --peers .venv/table-peers/bin/python
	$(BIN)/python benchmarks/speed.py --data "$${TMPDIR:-/tmp}/scheffe-speed-data"
	$(BIN)/python benchmarks/scaling.py --data "$${TMPDIR:-/tmp}/scheffe-speed-data"

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable ".[$*]"
	touch $@

.venv/compiled: .venv/installed-dev
	$(BIN)/python tests/compile_loops.py
	touch $@

.venv/%-peers/installed: benchmarks/%-peers.txt
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/$(PIP_INSTALL) --requirement $<
	touch $@

bench-peers: .venv/density-peers/installed .venv/r .venv/r-logspline

# conda-forge builds logspline for another version of R than the rest.
.venv/r:
	$(CONDA_CREATE) r-kde1d r-ks r-mclust

.venv/r-logspline:
	$(CONDA_CREATE) r-logspline

$(LOWEST)/packages: constraints-lowest.txt
	$(LOWEST_PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/$(PIP_INSTALL) --no-deps --requirement $<
	touch $@

$(LOWEST)/installed: pyproject.toml $(LOWEST)/packages
	$(LOWEST)/bin/$(PIP_INSTALL) --constraint constraints-lowest.txt --editable ".[delta,iceberg,s3]"
	touch $@

# A real S3 server. Without it, the bucket's tests run against moto only.
.venv/seaweedfs:
	$(CONDA_CREATE) seaweedfs=4.18

# Debian's browser, for the tests of the page. Without one they are skipped.
browser:
	command -v chromedriver || (apt-get update --quiet=2 \
		&& apt-get install --quiet=2 --yes --no-install-recommends chromium chromium-driver)
