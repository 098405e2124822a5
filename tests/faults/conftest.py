import pytest
from faults.stack import Stack, land


@pytest.fixture
def stack(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Stack(tmp_path) as stack:
        yield stack


@pytest.fixture
def lake(tmp_path):
    """Eight files of 1,000 rows."""
    (lake := tmp_path / "lake").mkdir()
    for index in range(8):
        land(lake / f"{index}.parquet", seed=index)
    return lake
