"""Studies on a real Dask cluster."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from distributed import Client
from scipy import stats

import scheffe
from scheffe.estimators.laws import LAWS, true_error
from scheffe.pipeline import stages
from scheffe.pipeline.execution import progress
from scheffe.pipeline.studies import samples
from scheffe.pipeline.studies.running import run_cases
from scheffe.pipeline.studies.settings import study_of
from scheffe.pipeline.studies.summary import fitted_rate, mean_and_se

LAW = "cut exponential in 1 column"
BIRGE = {"method": "birge", "informed": True}


@pytest.fixture(scope="module", autouse=True)
def client():
    with Client(
        processes=False, n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0"
    ) as client:
        yield client


def flat(rows):
    return stats.uniform(0, 2).pdf


def test_a_case_is_the_fit_of_its_sample_whether_held_or_spread(monkeypatch):
    sample = samples.Sample(LAWS[LAW], 150_000, 0, 0)
    rows = sample.whole()
    assert len(np.unique(rows)) == 150_000
    estimate = scheffe.fit(rows, method="birge", peak=sample.law.peak, lower=0, upper=1)
    for small in (samples._SMALL, 0):
        monkeypatch.setattr(samples, "_SMALL", small)
        case = scheffe.study(LAW, BIRGE, rows=150_000, repeats=1).squeeze()
        assert (case.true_error, case.l1_error) == (true_error(estimate.pdf, sample.law), estimate.l1_error)
    assert case.lower_bound < case.risk < case.upper_bound


def test_a_law_of_many_columns_is_fitted_with_a_copula():
    ours = scheffe.study("normal in 5 columns", rows=500, repeats=1).squeeze()
    assert 0.03 < ours.true_error < 0.35 and 0.5 < ours.l1_error / ours.true_error < 2.5


def test_methods_share_a_tally_and_refusals_are_recorded(monkeypatch):
    tallies, tally = [], stages.tally
    monkeypatch.setattr(stages, "tally", lambda *given: tallies.append(1) or tally(*given))
    monkeypatch.setattr(samples, "_SMALL", 0)
    result = scheffe.study(stats.uniform(), ["auto", "grenander", flat], rows=200, repeats=1)
    assert len(tallies) == 1
    assert result.risk.sel(estimator="flat").item() == pytest.approx(1)
    result = scheffe.study(["normal", "uniform(0, 2)"], BIRGE, rows=200, repeats=1).squeeze()
    assert np.isnan(result.risk).values.tolist() == [True, False]
    assert "finite peak" in result.chosen.sel(law="normal").item()


def test_a_stopped_study_resumes_and_a_changed_one_mixes_nothing_in(tmp_path):
    design = {"laws": LAW, "methods": flat, "rows": 10, "repeats": 3, "output": tmp_path / "s.zarr"}

    def stop(stage, done, total):
        if done == 2:
            raise KeyboardInterrupt

    def measured(**changes):
        return run_cases(study_of(design | changes)).measured

    with pytest.raises(KeyboardInterrupt), progress.listening(stop):
        measured()
    (journal,) = tmp_path.iterdir()
    journal.write_bytes(journal.read_bytes() + b'\n["cut sho')
    assert measured() == 1
    scheffe.study(**design)
    assert not journal.exists()
    assert (measured(), measured(repeats=4), measured(seed=1)) == (0, 1, 3)
    assert measured(laws=replace(LAWS["uniform"], name=LAW)) == 3
    assert measured(methods={"name": "flat", "method": lambda rows: stats.norm.pdf}) == 3


def test_means_and_rates():
    mean, se = mean_and_se(np.array([[1, 3, np.nan], [5, np.nan, np.nan], [np.nan] * 3]))
    np.testing.assert_equal([mean, se], [[2, 5, np.nan], [1, np.nan, np.nan]])
    risk = np.array([np.nan, 1, np.exp(-0.8)])
    assert fitted_rate(np.exp([0, 1, 3]), risk, risk / 10) == pytest.approx((-0.4, 0.1 / np.sqrt(2)))


@pytest.mark.usefixtures("prefect_server")
def test_a_study_file_leaves_a_store_a_plot_and_a_table(cli):
    Path("s.toml").write_text(
        f'laws = "{LAW}"\nrows = [1e2, 1e3]\nrepeats = 2\n'
        'methods = [{ name = "$\\\\bad$ [b]", method = "birge", informed = true }]\n'
    )
    out = cli("study s.toml").out
    store = xr.open_zarr("s.zarr").load()
    assert store.true_error.shape == (1, 1, 2, 2)
    assert store.risk.values == pytest.approx(store.true_error.mean("repeat").values)
    assert r"$\bad$ [b]" in out
    assert f"{store.rate.item():.3f} ±" in out
    assert Path("s.png").read_bytes().startswith(b"\x89PNG")
    assert "0 cases measured, 4 kept" in cli("study s.toml").out


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("repeat = 2", 'mean "repeats"'),
        ('methods = [{ method = "birge", informd = true }]', 'mean "informed"'),
        ('methods = ["auto", "auto"]', "Two methods"),
        ('methods = [{ method = "birge", informed = true }]', "none of the laws"),
        ('methods = [{ method = "birge", bins = 3 }]', "does not take `bins`"),
        ('laws = "marron-wnd"', 'mean "marron-wand"'),
        ('laws = "poisson(3)"', "continuous"),
        ('laws = "norm(abs(1))"', "not a valid"),
        ("rows = 10.5", "`rows` cannot"),
        ('output = "."', "left alone"),
        ('plot = "s.gif"', ".png"),
    ],
)
def test_a_bad_study_file(cli, line, words):
    lines = {each.split()[0]: each for each in ('laws = "normal"', "rows = 10", line)}
    Path("s.toml").write_text("\n".join(lines.values()))
    assert words in cli("study s.toml", status=2).err
