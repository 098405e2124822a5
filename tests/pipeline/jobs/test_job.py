"""Job files."""

import pytest

import scheffe
from scheffe.pipeline.jobs.job import read_job


@pytest.mark.parametrize("source", ["rows.csv", "*.csv"])
def test_paths_start_from_the_files_folder(tmp_path, source):
    (folder := tmp_path / "jobs [new]").mkdir()
    (folder / "rows.csv").write_text("x\n1\n2\n")
    (folder / "daily.toml").write_text(f'source = "{source}"\noutput = "out/x.zarr"\nlower = 0')
    job = read_job(folder / "daily.toml")
    assert (job.name, job.output, job.settings.lower) == ("daily", str(folder / "out" / "x.zarr"), (0,))
    assert scheffe.fit(list(job.source)).rows == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('source = "a"\noutput = "b"\ncolums = "x"', 'Did you mean "columns"'),
        ('source = "a"', "`output` is required"),
        ('source = []\noutput = "b"', "`source`"),
        ('source = 5\noutput = "b"', "`source` cannot be 5"),
        ("source = ", "not TOML"),
    ],
)
def test_bad_files(tmp_path, text, message):
    (tmp_path / "job.toml").write_text(text)
    with pytest.raises(scheffe.InputError, match=message):
        read_job(tmp_path / "job.toml")
