"""Estimates of many columns, against known laws and plain counting."""

import json
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from payments import COLUMNS, fitted, payments
from pytest import approx
from scipy import stats

import scheffe
from scheffe.estimators.laws import true_error
from scheffe.estimators.laws.many_columns import clusters, normal, pareto, sines, student
from scheffe.pipeline.jobs.job import read_job
from scheffe.pipeline.jobs.runs import run
from scheffe.pipeline.multivariate import fitting

TRUTH = payments(200_000, 1)


def table(n=1000, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(n, 4)) + rng.normal(size=(n, 1)), columns=list("abcd"))


@pytest.mark.parametrize(
    ("make", "most"), [(normal, 0.07), (student, 0.11), (pareto, 0.11), (sines, 0.25), (clusters, 0.15)]
)
def test_the_error_is_small_and_stated_within_a_factor_of_two(make, most):
    law, order = make(4), [2, 0, 3, 1]
    estimate = scheffe.fit(law.sample(4000, np.random.default_rng(0))[:, order])
    error = true_error(lambda x: estimate.pdf(x[:, order]), law, draws=2**13)
    assert error < most and error / 2 < estimate.l1_error < 2 * error


def test_a_relation_that_no_candidate_follows_is_stated():
    rows = table(2000)
    estimate = scheffe.fit(rows.assign(d=rows.a.abs() + rows.b.abs() + rows.c**2), list("abcd"))
    assert estimate.l1_error > 1 and "misses some" in estimate.notes[-1]


def test_each_marginal_is_the_column_s_own_estimate():
    estimate, rows = fitted(), payments(4000)
    assert isinstance(estimate, scheffe.Estimate) and estimate.rows == 4000
    for name in ("fee", "items"):
        own, alone = estimate.marginal(name), scheffe.fit(rows, name)
        assert np.array_equal(own.density.mass, alone.density.mass) and own.l1_error == alone.l1_error
    assert estimate.marginal("channel").shares == approx(rows.channel.value_counts(normalize=True).to_dict())
    assert estimate.probability(upper={"fee": 0.5}) == approx(estimate.marginal("fee").cdf(0.5), abs=0.003)
    assert estimate.mean()[:4] == approx(rows[COLUMNS[:4]].mean().tolist()) and np.isnan(estimate.std()[4])


@pytest.mark.parametrize(
    "where",
    [
        "amount > 60 and channel == 'web'",
        "fee == 0 and items >= 2",
        "fraud == true or channel != 'shop'",
        "channel > 'b' and amount < 9",
    ],
)
def test_probabilities_are_near_the_truth_and_within_their_intervals(where):
    truth = TRUTH.eval(where.replace("true", "True")).mean()
    share, (low, high) = fitted().probability(where=where), fitted().probability_interval(where=where)
    assert share == approx(truth, abs=0.015) and low < truth < high and share.standard_error < 0.002
    drawn = scheffe.sample(fitted(), 40_000).to_pandas()
    assert drawn.eval(where.replace("true", "True")).mean() == approx(share, abs=0.007)


def test_labels_and_atoms_have_probabilities_that_add_up():
    pairs = pd.DataFrame(
        [(fraud, channel) for fraud in (0, 1) for channel in ("web", "shop", "app")], columns=COLUMNS[3:]
    )
    shares = fitted().marginal(COLUMNS[3:]).pdf(pairs)
    assert shares.sum() == approx(1, abs=0.01)
    assert shares == approx(
        [((TRUTH.fraud == f) & (TRUTH.channel == c)).mean() for f, c in pairs.to_numpy()], abs=0.02
    )
    assert fitted().logpdf([10, 0, 1, False, "post"]) == -np.inf and np.isnan(
        fitted().logpdf([10, 0, 1, False, None])
    )


def test_conditions_marginals_and_saving_cross(tmp_path):
    wanted = TRUTH.query("amount > 40 and channel != 'app'")
    fitted().given("amount > 40", "channel != 'app'").marginal(["channel", "fee", "amount"]).save(
        tmp_path / "part.zarr"
    )
    part = scheffe.open(tmp_path / "part.zarr")
    assert part.columns == ("channel", "fee", "amount") and part.rows == approx(
        4000 * len(wanted) / len(TRUTH), rel=0.1
    )
    assert part.probability(where="channel == 'shop'") == approx((wanted.channel == "shop").mean(), abs=0.03)
    assert part.sample(500, 0)[:, 2].min() > 40 and part.logpdf(["web", 1.0, 39]) == -np.inf
    low, high = part.marginal("fee").quantile_interval(0.5)
    assert low < wanted.fee.median() < high and "draws" in part.marginal("fee").notes[-1]
    fee = part.conditional(channel="web", amount=100)
    assert fee.columns == ("fee",) and fee.quantile([0.16, 0.5, 0.84]) == approx(
        2 * np.exp([-0.3, 0, 0.3]), rel=0.12
    )
    held = scheffe.evaluate(part, TRUTH[:3000])
    assert held.rows == len(wanted.loc[:2999]) and held.lower_bound == 0
    with pytest.raises(scheffe.InputError, match="derived by a condition"):
        scheffe.merge([fee])


def test_the_store_has_the_model_and_marginals_for_xarray(tmp_path):
    fitted().save(path := tmp_path / "usual.zarr")
    opened = scheffe.open(path)
    assert np.array_equal(opened.logpdf(TRUTH[:200]), fitted().logpdf(TRUTH[:200]))
    assert json.dumps(opened.summary(), allow_nan=False) == json.dumps(fitted().summary())
    assert xr.open_zarr(path)["l1_error"] == fitted().l1_error
    assert float(xr.open_zarr(path, group="columns/fee")["mass"].sum()) == approx(1)
    assert xr.open_zarr(path, group="columns/channel")["shares"].sel(channel="web") == approx(0.5, abs=0.03)


def test_figures_by_simulation():
    estimate = scheffe.fit(table(3000), list("abcd"))
    law = stats.multivariate_normal(np.zeros(4), np.eye(4) + 1)
    assert estimate.correlation()[0, 1:] == approx(0.5, abs=0.04)
    assert estimate.mutual_information()[0, 1] == approx(-np.log(0.75) / 2, abs=0.03)
    assert estimate.entropy() == approx(law.entropy(), abs=0.06) and len(estimate.modes()) == 1
    assert estimate.expect(lambda x: x[:, 0] * x[:, 1]) == approx(1, abs=0.1)
    assert estimate.cdf([0, 0, 0, 0]) == approx(0.2, abs=0.02)
    assert (far := estimate.sf([5, 5, 5, 5])).standard_error < far / 10 < 1e-6
    judged = scheffe.evaluate(estimate, against=stats.multivariate_normal(np.full(4, 0.5), np.eye(4) + 1))
    assert judged.l1 == approx(4 * stats.norm.cdf(0.2**0.5 / 2) - 2, abs=0.06)
    assert judged.hellinger == approx((2 - 2 * np.exp(-0.2 / 8)) ** 0.5, abs=0.04)
    assert scheffe.distance(law, estimate) == approx(scheffe.evaluate(estimate, against=law).l1)


def test_passes_over_a_source_beat_its_sample(monkeypatch):
    monkeypatch.setattr(fitting, "_SAMPLE_ROWS", (2**10, 2**10))
    law = pareto(4)
    estimate = scheffe.fit(law.sample(40_000, np.random.default_rng(0)))
    # A fit of the sample alone has an error of about 0.15.
    assert true_error(estimate.pdf, law, draws=2**13) < 0.05


def test_weights_frequencies_and_the_rows_order():
    rows = payments(1500)[["fraud", "channel", "items"]]
    counted = rows.value_counts().reset_index()
    plain, brief = (
        scheffe.fit(rows, list(rows), independent=True),
        scheffe.fit(counted, list(rows), frequency="count"),
    )
    assert np.array_equal(plain.logpdf(rows), brief.logpdf(rows)) and brief.rows == 1500
    weighted = scheffe.fit(
        rows.assign(w=np.where(rows.fraud & (rows.channel == "web"), 9.0, 1)), list(rows), weight="w"
    )
    both = (rows.fraud & (rows.channel == "web")).mean()
    assert weighted.probability(where="fraud == 1 and channel == 'web'") == approx(
        9 * both / (1 + 8 * both), abs=0.02
    )


def test_groups_have_their_own_estimates_and_a_skipped_row_is_in_none():
    rows = pd.concat(
        [
            table().assign(g="a"),
            table(seed=1).assign(g="b", b=lambda t: -t.b),
            table(3).assign(g="c", a=np.nan),
        ]
    )
    groups = scheffe.fit(rows, list("abcd"), by="g", lower={"d": -3})
    assert groups.empty == {"c": {"missing": 3, "infinite": 0, "outside": 0}}
    assert groups["a"].rows == (table().d >= -3).sum() == groups.marginal("a")["a"].rows
    assert [round(groups.marginal(["a", "b"])[g].correlation() * 2) for g in "ab"] == [1, -1]
    assert scheffe.evaluate(groups, rows).lower_bound == 0
    assert scheffe.evaluate(groups, rows.assign(g=rows.g.map({"a": "b", "b": "a"}))).lower_bound > 0.4


def test_labels_that_are_mostly_digits_stay_labels():
    rows = table(60).assign(rooms=["1", "2", "5+"] * 20, zip=["00501", "10001"] * 30)
    estimate = scheffe.fit(rows, ["a", "b", "rooms", "zip"])
    assert [set(estimate.marginal(name).shares) for name in ("rooms", "zip")] == [
        set(rows.rooms),
        set(rows.zip),
    ]


def test_compare_finds_a_change_that_no_column_or_pair_shows():
    def flags(parity, seed):
        own = table(3000, seed)[list("abc")].transform(np.random.default_rng(seed).permutation) > 0
        return scheffe.fit(own.assign(d=own.a ^ own.b ^ own.c ^ parity), list("abcd"))

    same, other = (
        scheffe.compare(flags(True, 0), flags(parity, 1), fail_above=0.5) for parity in (True, False)
    )
    assert not same.differs and same.l1 < 2 * same.noise
    assert other.failed and other.l1 == approx(2, abs=0.05) and other.lower_bound > 1.5 and not other.changed


@pytest.mark.parametrize("columns", ["a", "ab", "abcd"])
def test_the_tree(columns):
    estimate, law = (
        scheffe.fit(table(3000), list(columns), method="tree"),
        stats.multivariate_normal(cov=np.eye(len(columns)) + 1),
    )
    points = law.rvs(5000, random_state=0)
    error = 2 * np.maximum(1 - estimate.pdf(points) / law.pdf(points), 0).mean()
    assert (
        estimate.chosen.startswith("tree of")
        and error < 0.14 * len(columns)
        and error / 2 < estimate.l1_error < 2 * error
    )


@pytest.mark.parametrize("n", [1, 3, 30])
def test_a_few_rows_state_a_large_error(n):
    estimate = scheffe.fit(payments(n), COLUMNS)
    assert estimate.l1_error > 0.7 and np.isfinite(estimate.logpdf(estimate.sample(50, 0))).all()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: scheffe.fit(np.ones((5, 21))), "at most 20 columns"),
        (
            lambda: scheffe.fit({"t": [f"a{k}" for k in range(101)], "x": range(101)}, ["t", "x"]),
            '"t" has more than 100 labels',
        ),
        (lambda: scheffe.fit(payments(9), COLUMNS, method="kernel"), "holds text"),
        (lambda: scheffe.fit(table(), list("abcd"), methods=["auto", "tree"]), "at most 3 columns"),
        (lambda: scheffe.fit(payments(9), COLUMNS, lower=0), '"channel" is text'),
        (lambda: scheffe.merge([fitted(), fitted()]), "cannot be merged"),
        (lambda: fitted().refit("histogram"), "on a grid"),
        (lambda: fitted().region(0.5), "on a grid"),
        (lambda: fitted().quantile(0.5), "for one column"),
        (lambda: fitted().cdf([1, 1, 1, 1, "web"]), "no order"),
        (lambda: fitted().given("channel == 'post'"), "no probability"),
        (lambda: fitted().conditional(amount=-1), "no density"),
        (lambda: scheffe.compare(fitted(), fitted().marginal("fee")), "Choose a column"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(scheffe.InputError, match=words):
        call()


def test_commands(cli):
    fitted().save("usual.zarr")
    assert "L1 error" in cli("show usual.zarr").out and "web" in cli("show usual.zarr -c channel").out
    (answer,) = json.loads(cli("query usual.zarr --above amount=60 --above channel=web --json").out)
    assert (
        answer["value"] == fitted().probability({"amount": 60}, where="channel == 'web'")
        and answer["standard_error"] > 0
    )
    assert (
        "P(channel = shop | fee > 0) = 0.0"
        in cli("query usual.zarr --given 'fee > 0' -c channel --share shop").out
    )
    assert len(cli("query usual.zarr --sample 3").out.splitlines()) == 3
    (
        cli("plot usual.zarr usual.zarr -c fee -c channel -o pair.svg"),
        cli("export usual.zarr -o tidy.csv"),
        cli("report usual.zarr -o page.html"),
    )
    assert "shop" in Path("pair.svg").read_text() and "channel" in Path("tidy.csv").read_text()
    assert "cannot be updated" in cli("update usual.zarr", status=2).err


def test_a_job_with_drift_and_an_evaluation(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job = 'source = "rows.parquet"\ncolumns = ["a", "b", "c", "d"]\noutput = "out.zarr"\n'
    Path("job.toml").write_text(job + '[drift]\nfail_above = 0.2\n[evaluate]\ndata = "held.parquet"\n')
    table(seed=5).to_parquet("held.parquet")
    reports = []
    for day, rows in enumerate([table(), table(seed=1), table(seed=2).assign(a=lambda t: -t.a)], 1):
        rows.to_parquet("rows.parquet")
        reports.append(run(read_job("job.toml", date(2024, 3, day))).report)
    assert [bool(each.drift.reasons) for each in reports] == [False, False, True]
    assert [each.evaluation["auto"]["lower_bound"] > 0 for each in reports] == [False, False, True]
    Path("job.toml").write_text(job + "incremental = true\n")
    with pytest.raises(scheffe.InputError, match="incremental"):
        run(read_job("job.toml", date(2024, 3, 4)))


def test_show_lists_the_groups_and_query_gives_a_density(cli):
    rows = table(60)[["a"]].assign(side=["l", "r"] * 30, g=np.repeat(["first", "second"], 30))
    (groups := scheffe.fit(rows, ["a", "side"], by="g")).save("g.zarr")
    assert all(word in cli("show g.zarr").out for word in ("first", "second", "L1 error"))
    printed = cli("query g.zarr --group first --pdf a=0.5 --pdf side=l").out
    assert float(printed.split()[-1]) == approx(
        float(np.squeeze(groups["first"].pdf({"a": 0.5, "side": "l"}))), 1e-5
    )
