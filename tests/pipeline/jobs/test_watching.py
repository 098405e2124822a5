"""Jobs that watch a whole table: rolling baselines, limits, the order of days, and the page."""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import scheffe
from scheffe.pipeline.jobs.job import read_job
from scheffe.pipeline.jobs.runs import run

pytestmark = pytest.mark.usefixtures("quick_search")

DAILY = 'source = "lake/day={date}"\nprofile = true\n'
DATED = DAILY + 'output = "out/{date}.zarr"\n'


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def land(day, rows=2000, paths=("/a", "/b"), **changes):
    rng = np.random.default_rng(day)
    Path(folder := f"lake/day=2024-03-{day:02}").mkdir(parents=True, exist_ok=True)
    frame = pd.DataFrame({"ms": rng.lognormal(4, 0.5, rows), "path": rng.choice(paths, rows)})
    frame.assign(**changes).to_parquet(f"{folder}/part-0.parquet")


def verdict(text, day):
    Path("job.toml").write_text(text)
    return run(read_job("job.toml", date(2024, 3, day))).report.drift


def test_a_rolling_baseline_is_the_merge_of_the_days_before():
    job = DATED + 'report = "latest.html"\n[drift]\nbaseline = "previous 3"\nfail_rows = [0.5, 2]\n'
    for day, rows in enumerate([3000, 2000, 2000, 2300], 1):
        land(day, rows)
        assert verdict(job, day).reasons == ()
    land(5, 700, ("/a", "/c"))
    found = verdict(job, 5)
    assert found.baseline.startswith("the 3 days up to ") and found.baseline.endswith("2024-03-04.zarr")
    assert found.reasons[0] == "the 700 rows are 0.333 times the baseline's 2,100, past 0.5"
    assert {reason.partition(' "')[0] for reason in found.reasons[1:]} == {
        "path: New categories:",
        "path: Vanished categories:",
    }
    assert verdict(job, 2).reasons == ()
    page = Path("latest.html").read_text()
    assert "The job failed" in page and "2024-03-05" in page and "Quantiles over time" in page


def test_a_baseline_outlives_a_day_of_another_type():
    job = DATED + '[drift]\nbaseline = "previous 7"\nfail_above = 0.5\n'
    land(1), land(2), land(3, ms="slow"), land(4), land(5)
    said = [verdict(job, day).reasons for day in range(1, 6)]
    assert [len(each) for each in said] == [0, 0, 1, 1, 0] and "numbers to text" in said[2][0]
    assert verdict(job, 5).baseline.startswith("the 4 days")


@pytest.mark.parametrize(
    "mode", ['output = "out.zarr"', 'output = "out.zarr"\nincremental = true', 'output = "{date}.zarr"']
)
@pytest.mark.parametrize("what", ["profile = true", 'columns = "ms"'])
def test_nulls_and_types_raise_the_alarm_and_a_rerun_keeps_it(mode, what):
    job = f'source = "lake/day={{date}}"\n{what}\n{mode}\n[drift]\nfail_ratio = 1.5\n'
    land(1), land(2), land(3, ms=lambda rows: rows.ms.where(rows.index < 200))
    assert verdict(job, 1).reasons == verdict(job, 2).reasons == verdict(job, 2).reasons == ()
    assert "missing values rose from 0% to 90%" in (found := verdict(job, 3)).reasons[0]
    assert verdict(job, 3).reasons == found.reasons
    if "incremental" not in mode:
        land(4, ms="slow")
        assert any("numbers to text" in reason for reason in verdict(job, 4).reasons)
        land(5)
        assert any("text to numbers" in reason for reason in verdict(job, 5).reasons)
        assert verdict(job, 5) == verdict(job, 5)


def test_a_rerun_meets_a_day_that_was_filled_in_since():
    job = DATED + "[drift]\n"
    land(1), land(7), land(8)
    verdict(job, 1)
    assert verdict(job, 8).baseline.endswith("03-01.zarr")
    verdict(job, 7)
    assert verdict(job, 8).baseline.endswith("03-07.zarr")


def test_an_identifier_stays_one_on_the_day_that_its_values_repeat():
    job = DATED + 'report = "page.html"\n[drift]\nfail_above = 0.1\n'
    land(1, user=[f"secret{k}" for k in range(2000)]), land(2, user=[f"secret{k % 200}" for k in range(2000)])
    verdict(job, 1)
    assert verdict(job, 2).reasons == (
        "user: Its values repeat: the share of distinct ones fell from 100% to 10%",
    )
    assert scheffe.open("out/2024-03-02.zarr")["user"].shares == {}
    scheffe.report(scheffe.profile("lake/day=2024-03-02"), "own.html", baseline="out/2024-03-01.zarr")
    assert "secret" not in Path("page.html").read_text() + Path("own.html").read_text()


def test_an_older_day_never_overwrites_a_newer():
    job = DAILY + 'output = "out.zarr"\n'
    land(1, 100), land(2, 200)
    verdict(job, 2)
    with pytest.raises(scheffe.InputError, match="holds the run for 2024-03-02"):
        verdict(job, 1)
    assert scheffe.open("out.zarr").rows == 200


def test_leaving_a_column_out_is_no_alarm():
    land(1), land(2)
    verdict(DATED + "[drift]\nfail_above = 0.1\n", 1)
    assert verdict(DATED + 'exclude = "path"\n[drift]\nfail_above = 0.1\n', 2).reasons == ()


def test_a_limit_on_a_quantile_needs_no_baseline(cli, prefect_server):
    job = DATED + 'by = "path"\n[[limit]]\ncolumn = "ms"\nquantile = 0.99\nbelow = 300\n'
    land(1), land(2, ms=lambda rows: rows.ms * np.where(rows.path == "/b", 3, 1)), land(3, ms=None)
    assert verdict(job, 1).reasons == ()
    assert verdict(job, 3).reasons == ("ms has no numbers, so its limit cannot be met",)
    assert "/b: the 0.99 quantile of ms is at least 4" in cli("run job.toml --date 2024-03-02", status=3).err
    cli("export out/2024-03-01.zarr out/2024-03-02.zarr --baseline out/2024-03-01.zarr -o days.parquet")
    failed = pd.read_parquet("days.parquet").query("statistic == 'failed'")
    assert dict(zip(failed.day.astype(str), failed.value, strict=True)) == {"2024-03-01": 0, "2024-03-02": 1}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (DAILY + 'output = "o.zarr"\n[drift]\nbaseline = "previous 7"', "must name the day"),
        (DATED + '[drift]\nbaseline = "previous 0"', "from 1 to 366"),
        (DATED + "[drift]\nfail_rows = [2, 0.5]", "a least and a greater"),
        (DATED + '[drift]\nallow = ["vanished group"]', 'Did you mean "vanished groups"?'),
        (DATED + 'method = "kernel"', "is for a fit"),
        (DATED + 'report = "page.txt"', "must end in .html"),
        (DATED + "[[limit]]\nquantile = 0.5\nbelow = 1", "needs its `column`"),
        (DATED + '[[limit]]\ncolumn = "ms"\nquantile = 0.5', "needs `below` or `above`"),
        (DATED + '[[limit]]\ncolumn = "ms"\nquantile = 0.5\nbellow = 1', 'Did you mean "below"?'),
    ],
)
def test_a_wrong_job_is_refused_before_any_row_is_read(text, said):
    with pytest.raises(scheffe.InputError) as refusal:
        verdict(text, 1)
    assert said in str(refusal.value)
