"""`score`, `detect` and `sample`."""

import json
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Client
from payments import COLUMNS, fitted, payments
from pytest import approx
from scipy import stats

import scheffe
from scheffe.pipeline.rows import sampling

NEW = payments(6000, 2)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def amount():
    return scheffe.fit(payments(4000), "amount")


@pytest.fixture(scope="module")
def channels():
    return scheffe.fit(payments(4000), "fee", by="channel")


def scores(*arguments, **settings):
    return scheffe.score(*arguments, **settings).to_pandas()


def from_uniform(p):
    return stats.kstest(p, "uniform").statistic


@pytest.mark.parametrize("columns", [["amount"], ["fee"], ["items"], ["channel"], ["fee", "fraud"], COLUMNS])
def test_log_densities_are_logpdf_and_p_values_are_uniform(columns):
    estimate = fitted() if columns == COLUMNS else scheffe.fit(payments(4000), columns)
    found, logs = scores(estimate, NEW), estimate.logpdf(NEW[columns] if columns[1:] else NEW[columns[0]])
    assert (
        found.log_density[logs > -25].to_numpy() == approx(logs[logs > -25])
        and np.isfinite(found.log_density).all()
    )
    assert from_uniform(found.p_value) < 0.04 and (found.p_value < 0.01).mean() == approx(0.01, abs=0.006)


def test_a_p_value_is_the_probability_of_a_less_likely_row():
    estimate, x = scheffe.fit(np.random.default_rng(0).normal(size=100_000)), np.array([1.0, -2.0, 3.0])
    assert scores(estimate, x).p_value.to_numpy() == approx(2 * stats.norm.sf(np.abs(x)), rel=0.15)


def test_counts_are_ranked_and_classified_by_their_probabilities():
    rng = np.random.default_rng(0)
    table = {"k": np.r_[rng.poisson(2.5, 4000), rng.integers(-2, 5, 4000)], "g": np.repeat(["p", "u"], 4000)}
    found = scores(scheffe.fit(table, "k", by="g"), {"k": [0], "g": ["p"]}, classify=True)
    # The value 0 has 8.2%, and only 5 and more are rarer, with 10.9% in all.
    assert (
        found.group[0] == "u"
        and found.probability[0] == approx(1 / 7 / (1 / 7 + 0.082), abs=0.04)
        and 0.1 < found.p_value[0] < 0.2
    )
    cells = pd.DataFrame([(k, g) for k in range(-2, 15) for g in "pu"], columns=["k", "g"])
    assert scheffe.fit(table, ["k", "g"]).pdf(cells).sum() == approx(1, abs=0.01)


def test_times_keep_their_zones():
    times = pa.array(
        1_700_000_000 + np.random.default_rng(0).normal(0, 3600, 500).astype(int),
        pa.timestamp("s", "America/New_York"),
    )
    estimate = scheffe.fit(table := pa.table({"at": times}))
    assert (
        estimate.logpdf(times)
        == approx(estimate.logpdf(times.to_pandas()))
        == scores(estimate, table).log_density.to_numpy()
    )
    for function in (scheffe.score, scheffe.evaluate):
        with pytest.raises(scheffe.InputError, match="a zone in the estimate"):
            function(estimate, {"at": times.to_pandas().dt.tz_localize(None)})
    hours = scheffe.fit(table.append_column("x", [np.arange(500.0)]), "x", by="at:1h")
    assert (drawn := scheffe.sample(hours, 50))["at"].type == times.type and scores(
        hours, drawn
    ).p_value.notna().all()


def test_the_same_rows_as_a_csv_file_or_an_array_get_the_same_scores():
    NEW[:50].to_csv("new.csv")
    wanted = scores(fitted(), NEW[:50]).log_density.to_numpy()
    for source in ("new.csv", NEW[:50].to_numpy()):
        assert scores(fitted(), source).log_density.to_numpy() == approx(wanted, abs=1e-4)


@pytest.mark.parametrize("late", ["007", "+7", "A7", "89014103211118510720"])
def test_a_kept_column_is_text_if_a_number_would_lose_any_value(amount, late):
    Path("rows.csv").write_text("id,amount\n" + "7,20\n" * 200_000 + f"{late},20\n")
    assert scheffe.score(amount, "rows.csv", keep="id")["id"][-2:].to_pylist() == ["7", late]


def test_p_values_do_not_depend_on_the_unit():
    rows = NEW.fee.to_numpy(float)
    one, other = (scores(scheffe.fit(rows * unit), rows * unit).p_value for unit in (1, 2.0**-40))
    assert one.to_numpy() == approx(other, abs=1e-3)


def test_values_past_the_rows_are_ordered_and_missing_ones_are_null(amount):
    found = scores(amount, {"amount": [20, 2000, 1e6, 1e30, np.inf, -1, -1e9, None]})
    assert np.all(np.diff(found.log_density[:5]) < 0) and found.log_density[6] < found.log_density[5] < -30
    assert found.p_value[0] > 0.5 and (found.p_value[1:7] < 1e-3).all() and found.iloc[7].isna().all()


@pytest.mark.parametrize("columns", [["amount", "fee"], COLUMNS])
def test_a_row_with_missing_values_is_scored_on_the_rest(columns):
    estimate, rows = fitted() if columns == COLUMNS else scheffe.fit(payments(4000), columns), NEW[:1500]
    found, rest = scores(estimate, rows.assign(amount=None)), columns[1:]
    logs = estimate.marginal(rest).logpdf(rows[rest][:200] if rest[1:] else rows.fee[:200])
    assert np.median(np.abs(found.log_density[:200] - logs)) < 0.1 and from_uniform(found.p_value) < 0.06


def test_the_lowest_rows_are_those_that_were_made_odd():
    rows = NEW.assign(id=np.arange(len(NEW)))
    rows.loc[[10, 4000], ["amount", "fee", "channel"]] = [[10, 4.0, "web"], [30, 0.6, "post"]]
    Path("today").mkdir()
    for k in range(3):
        rows[2000 * k : 2000 * k + 2000].to_parquet(f"today/{k}.parquet", index=False)
    lowest, every = scores(fitted(), "today", keep="id", lowest=50), scores(fitted(), "today", keep="id")
    assert {10, 4000} <= set(lowest.id[:4]) and every.id.tolist() == rows.id.tolist()
    pd.testing.assert_frame_equal(lowest, every.sort_values("p_value")[:50].reset_index(drop=True))


def test_each_row_meets_its_own_group(channels):
    rows = pd.concat([NEW[:500], NEW[:1].assign(channel="post")], ignore_index=True)
    found = scores(channels, rows)
    assert found.log_density[:500].tolist() == approx(
        [channels[c].logpdf(x) for c, x in zip(NEW.channel[:500], NEW.fee, strict=False)]
    )
    assert found.iloc[500].isna().all()
    with pytest.raises(scheffe.InputError, match="needs its group"):
        scheffe.score(channels, NEW[["fee"]])


def test_classify_follows_bayes_s_rule(channels):
    found = scores(channels, {"fee": np.float32([0, 0.1, 3, np.nan])}, classify=True)
    odds = (
        0.5
        / 0.2
        * np.divide(*(stats.lognorm.pdf(3, np.hypot(0.8, 0.3), scale=0.02 * np.exp(m)) for m in (3.7, 3)))
    )
    assert found.group[:3].tolist() == ["shop", "app", "web"] and found.iloc[3].isna().all()
    assert found.probability[0] > 0.999 and found.probability[2] == approx(odds / (1 + odds), abs=0.05)
    assert found.log_density[2] == approx(channels["web"].logpdf(3.0))


@pytest.mark.parametrize("d", [1, 2, 5])
@pytest.mark.slow
def test_rows_climb_to_the_modes_of_their_clusters(d):
    rng = np.random.default_rng(0)
    cluster = rng.choice(3, 2000, p=[0.5, 0.3, 0.2])
    rows = (
        rng.normal(size=(2000, d)) + (centres := np.array([[0], [7], [-7]]) * (-1.0) ** np.arange(d))[cluster]
    )
    estimate = scheffe.fit(rows)
    assert estimate.modes().reshape(3, d) == approx(centres, abs=0.7)
    assert (scores(estimate, rows, modes=True)["mode"] == cluster).mean() > 0.99


def test_detect(channels, cli):
    web, app = (NEW.fee[NEW.channel == name].to_numpy() for name in ("web", "app"))
    assert (scheffe.detect(channels, web[:60]), scheffe.detect(channels, np.r_[app, 0, 0, 1e9])) == (
        "web",
        "app",
    )
    with pytest.warns(scheffe.EvidenceWarning, match="does not tell"):
        scheffe.detect(channels, [0.55])
    with pytest.warns(scheffe.EvidenceWarning, match="does not fit"):
        scheffe.detect(channels, 5 * web)
    channels.save("channels.zarr"), NEW.to_parquet("new.parquet")
    found = json.loads(cli("detect channels.zarr new.parquet --where \"channel == 'app'\" --json").out)
    assert (found["group"], found["rows"], found["warning"]) == ("app", len(app), None)


def test_a_csv_file_s_kept_columns_keep_their_digits(amount):
    Path("rows.csv").write_text(
        "zip,id,at,amount\n00501,9007199254740993,2024-01-01T10:00:00.000001,20\n12345,,,30\n"
    )
    kept = scheffe.score(amount, "rows.csv", keep=["zip", "id", "at", "amount"]).to_pydict()
    assert (kept["zip"], kept["id"], kept["amount"]) == (["00501", "12345"], [2**53 + 1, None], [20, 30])
    assert (kept["at"][0].isoformat(), kept["at"][1]) == ("2024-01-01T10:00:00.000001", None)


@pytest.mark.parametrize("output", ["out.parquet", "out"])
def test_the_output_is_whole_or_absent(amount, output):
    Path("in").mkdir()
    for k in range(3):
        Path(f"in/{k}.csv").write_text("amount\n" + f"{k + 1}\n" * 5000)
    assert scheffe.score(amount, "in", keep="amount", output=output) == 15_000
    Path("in/2.csv").write_text("amount\n" + "3\n" * 5000 + "12 kg\n")
    with pytest.raises(scheffe.InputError, match="12 kg"):
        scheffe.score(amount, "in", output=output)
    assert pq.read_table(output)["amount"].to_pylist() == np.repeat([1, 2, 3], 5000).tolist()
    assert (
        scheffe.score(amount, "in/0.csv", where="amount > 1", output=output)
        == 0
        == len(pq.read_table(output))
    )
    assert sorted(each.name for each in Path().iterdir()) == ["in", output]


def test_an_output_replaces_nothing_else(amount):
    Path("in").mkdir(), NEW.to_parquet("in/a.parquet"), Path("notes").write_text("mine")
    for output, words in [
        ("in/a.parquet", "being read"),
        ("in", "being read"),
        ("in/scores", "inside the source"),
        ("notes", "is a file"),
        ("a.csv", "as Parquet"),
    ]:
        with pytest.raises(scheffe.InputError, match=words):
            scheffe.score(amount, "in", output=output)
    with pytest.raises(scheffe.InputError, match="something else"):
        scheffe.sample(amount, 5, output="in")
    with pytest.raises(scheffe.InputError, match="may be reading"):
        scheffe.score(amount, polars.scan_parquet("in/a.parquet"), output="in/a.parquet")
    assert pq.read_table("in").to_pandas().equals(NEW)


def test_samples_have_the_columns_own_types():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 200, 400)
    table = pa.table(
        {
            "byte": pa.array(x + 55, pa.uint8()),
            "big": pa.array(x.astype("uint64") + 2**63),
            "flag": x > 150,
            "single": rng.random(400, "float32"),
            "at": pa.array(1_700_000_000_000 + 977 * x, pa.timestamp("ms", "Asia/Tokyo")),
            "day": pa.array(rng.integers(19_000, 19_100, 400, "int32"), pa.date32()),
            "wait": pa.array(rng.poisson(90, 400), pa.duration("s")),
            "text": rng.choice(["é", "a,b"], 400),
        }
    )
    drawn = scheffe.sample(scheffe.fit(table, table.column_names), 3000)
    assert drawn.schema == table.schema and set(drawn["text"].to_pylist()) == {"é", "a,b"}
    for name in table.column_names[:-1]:
        low, high = np.sort(table[name].to_numpy())[[100, 300]]
        assert low <= np.sort(drawn[name].to_numpy())[1500] <= high


def test_grouped_samples_have_their_keys_in_the_groups_shares(channels):
    drawn = scheffe.sample(channels, 20_000).to_pandas()
    assert (drawn.fee == 0).equals(drawn.channel == "shop") and (
        drawn.channel[:2000] == "web"
    ).mean() == approx(0.5, abs=0.05)


def test_the_same_rows_on_any_workers(cli, monkeypatch):
    monkeypatch.setattr(sampling, "_BLOCK", 500), monkeypatch.setattr(sampling, "_PART_BLOCKS", 2)
    fitted().save("usual.zarr")
    with dask.config.set(num_workers=1):
        alone = scheffe.sample(fitted(), 3300, seed=7)
        scored = scheffe.score(fitted(), alone)
    with Client(n_workers=2, processes=False, dashboard_address=None):
        cli("sample usual.zarr -n 3.3e3 --seed 7 -o rows")
        cli("score usual.zarr rows -o scores.parquet")
    assert pq.read_table("rows").equals(alone) and len(list(Path("rows").glob("*.parquet"))) == 4
    assert pq.read_table("scores.parquet")["p_value"].to_numpy() == approx(scored["p_value"].to_numpy())
    assert not scheffe.sample(fitted(), 3300, seed=8).equals(alone)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: scheffe.score(fitted(), NEW, classify=True), "has none"),
        (lambda: scheffe.score(fitted(), NEW.assign(p_value=1), keep="p_value"), "of its own"),
        (lambda: scheffe.score(fitted(), NEW, keep="idd"), 'No column "idd"'),
        (lambda: scheffe.score(fitted(), NEW, lowest=0), "lowest"),
        (lambda: scheffe.score(fitted().marginal("fee"), np.ones((3, 2))), "2 column"),
        (lambda: scheffe.score(scheffe.profile(NEW[:9]), NEW), "a profile"),
        (lambda: scheffe.detect(fitted(), NEW), "has none"),
        (lambda: scheffe.sample(fitted(), -1), "`n`"),
        (lambda: scheffe.sample(fitted(), 10**11), "Give an `output`"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(scheffe.InputError, match=words):
        call()
