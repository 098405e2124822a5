"""What goes wrong in practice, as `compare` and its limits see it, in single fits and in profiles."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import scheffe
from scheffe.estimators.evidence.pairs import changed_pairs
from scheffe.estimators.evidence.shares import Shares, changes
from scheffe.estimators.profiles.ranks import RankTables, Sample

pytestmark = pytest.mark.usefixtures("quick_search")

RNG = np.random.default_rng


def spoilt(x, share, value, seed=0):
    return np.where(RNG(seed).random(len(x)) < share, value, x)


def normal(seed, rows=20_000):
    return RNG(seed).normal(20, 3, rows)


def words(seed, labels, shares=None, rows=20_000):
    return RNG(seed).choice(labels, rows, p=shares)


INCIDENTS = {
    "nulls": (
        lambda: (normal(1), spoilt(normal(2), 0.9, np.nan)),
        "missing",
        "missing values rose from 0% to 90",
    ),
    "infinities": (lambda: (normal(1), spoilt(normal(2), 0.9, np.inf)), "infinite", "infinite values rose"),
    "nulls near all": (
        lambda: (spoilt(normal(1), 0.97, np.nan), spoilt(normal(2), 0.99, np.nan)),
        "missing",
        "rose",
    ),
    "durations": (lambda: (normal(1), (150 * normal(2)).astype("m8[s]")), "type", "numbers to durations"),
    "text": (lambda: (normal(1), words(2, ["a", "b"])), "type", "numbers to text"),
    "flag": (
        lambda: (RNG(1).random(700_000) < 0.001, RNG(2).random(100_000) < 0.006),
        "rare values",
        "x at 1 rose",
    ),
    "sentinel": (lambda: (normal(1), spoilt(normal(2), 0.005, -999)), "rare values", "at -999 rose from 0%"),
    "default": (lambda: (normal(1), spoilt(normal(2) + 0.3, 0.005, 20)), "rare values", "at 20 rose"),
    "slow tail": (lambda: (normal(1), normal(2) * spoilt(np.ones(20_000), 0.003, 20)), "tails", "above"),
    "low tail": (lambda: (normal(1), 0.5 + normal(2) / spoilt(np.ones(20_000), 0.005, 20)), "tails", "below"),
    "lost tail": (lambda: (normal(1), (x := normal(2))[x < 27]), "tails", "fell"),
    "p99 from zero": (
        lambda: (spoilt(np.zeros(100_000), 0.008, 5000), spoilt(np.zeros(100_000), 0.0135, 5000, 1)),
        "quantile at zero",
        "from 0 to 5000",
    ),
    "new label": (
        lambda: (words(1, ["a", "b"]), spoilt(words(2, ["a", "b"]), 0.002, "c")),
        "new categories",
        '"c"',
    ),
    "lost label": (lambda: (words(1, ["a", "b", "c"]), words(2, ["a", "b"])), "vanished categories", '"c"'),
    "placeholder": (
        lambda: ([f"a{k}" for k in range(5000)], [f"b{k}" if k % 40 else "N/A" for k in range(5000)]),
        "duplicates",
        "2.5% of the rows",
    ),
    "loaded twice": (
        lambda: ([f"a{k}" for k in range(2000)], [f"b{k % 2000}" for k in range(4000)]),
        "duplicates",
        "100% to 50%",
    ),
}


@pytest.mark.parametrize("make", [scheffe.fit, scheffe.profile])
@pytest.mark.parametrize("name", INCIDENTS)
def test_an_incident_fails_any_limit_unless_it_is_allowed(name, make):
    days, kind, said = INCIDENTS[name]
    before, after = (make({"x": x}, "x") for x in days())
    found = scheffe.compare(before, after, fail_above=2)
    assert found.differs and [each.kind for each in found.findings if each.serious] == [kind]
    assert len(found.alarms) == 1 and said in found.alarms[0]
    for allow, failed in ((kind, False), (f"{kind} in x", False), (f"{kind} in y", True)):
        assert scheffe.compare(before, after, fail_ratio=1e9, allow=allow).failed == (
            failed or kind == "quantile at zero"
        )


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, by: rng.normal(by, 1, 300_000),
        lambda rng, by: rng.lognormal(by, 1, 300_000),
        lambda rng, by: rng.uniform(by / 3, 1 + by / 3, 300_000),
        lambda rng, by: rng.poisson(3 + 2 * by, 300_000),
        lambda rng, by: np.where(rng.random(300_000) < 0.1 + by / 20, np.nan, rng.random(300_000)),
    ],
)
def test_a_small_move_of_the_whole_law_is_left_to_its_limit(draw):
    found = scheffe.compare(scheffe.fit(draw(RNG(1), 0)), scheffe.fit(draw(RNG(2), 0.2)), fail_above=0.3)
    assert found.differs and found.alarms == []


def test_a_quantile_that_falls_to_zero_passes_any_ratio():
    before, after = scheffe.fit(spoilt(normal(1), 0.4, 0)), scheffe.fit(spoilt(normal(2), 0.6, 0))
    found = scheffe.compare(before, after, [0.5], fail_ratio=0.5)
    assert (found.quantiles[0].ratio, len(found.alarms)) == (
        0,
        1,
    ) and "to 0.0, past any ratio" in found.alarms[0]
    assert scheffe.compare(after, before, [0.5], fail_ratio=2).failed


@pytest.mark.parametrize("make", [scheffe.fit, scheffe.profile])
def test_groups_that_vanish_or_change_type(make):
    def day(seed, labels, scale=1):
        return make({"x": scale * normal(seed, 4000), "g": np.resize(labels, 4000)}, "x", by="g")

    usual = day(1, ["/a"] * 2000 + ["/b"] * 1998 + ["/rare"] * 2)
    assert not scheffe.compare(usual, day(2, ["/a", "/b"])).differs
    found = scheffe.compare(usual, day(2, ["/a"]), fail_above=0.1)
    assert (found.vanished_groups, found.alarms) == (["/b", "/rare"], ['Vanished groups: "/b" (50%)'])
    assert not scheffe.compare(usual, day(2, ["/a"]), fail_above=0.1, allow="vanished groups").failed
    found = scheffe.compare(usual, day(2, ["/a"] * 999 + ["/b"]), fail_above=0.1)
    assert found.alarms == ['The share of the group "/b" fell from 50% to 0.1%']
    found = scheffe.compare(day(1, [200, 500]), day(2, ["200", "500"], 150))
    assert {each.kind for each in found.findings} == {"type", "distribution"}


def test_a_groups_values_all_go_missing():
    labels = np.resize(["a", "b"], 2000)
    days = (normal(1, 2000), np.where(labels == "b", np.nan, normal(2, 2000)))
    found = scheffe.compare(*(scheffe.fit({"x": x, "g": labels}, by="g") for x in days))
    assert found.reasons == ["b: The share of missing values rose from 0% to 100%."]


def test_buckets_of_other_days_are_pooled():
    def day(number, shift):
        times = np.datetime64("2024-03-01", "s") + 86_400 * number + RNG(number).integers(0, 86_400, 6000)
        return scheffe.fit({"x": normal(number, 6000) + shift, "t": times}, "x", by="t:6h")

    assert not scheffe.compare(day(0, 0), day(1, 0), fail_above=0.1).failed
    assert scheffe.compare(day(0, 0), day(1, 2), fail_above=0.1).failed


def orders(number, rows=8000):
    rng = RNG(number)
    x, y = rng.normal(size=(2, rows))
    placed = np.datetime64("2024-03-01", "s") + 86_400 * number + rng.integers(0, 86_400, rows)
    columns = {
        "x": x,
        "line": x + y,
        "curve": y**2 + rng.random(rows),
        "y": y,
        "side": np.where(x > 0, "r", "l"),
    }
    columns |= {"placed": placed, "joined": placed - rng.exponential(3e5, rows).astype(int)}
    return pd.DataFrame(
        columns | {"serial": 10_000 * number + np.arange(rows), "flag": rng.random(rows) < 0.01}
    )


@pytest.fixture(scope="module")
def usual():
    return scheffe.merge([scheffe.profile(orders(number)) for number in range(3)])


def test_clocks_and_counters_move_on_but_not_back(usual):
    today = orders(3)
    assert not scheffe.compare(usual, scheffe.profile(today), fail_above=0.1).differs
    today.loc[:39, "placed"] = np.datetime64(0, "s")
    today["serial"] *= 1000
    assert scheffe.compare(usual, scheffe.profile(today)).changed == ["serial", "placed"]


@pytest.mark.parametrize(("shuffled", "pairs"), [("curve", ["curve y"]), ("side", ["x side", "line side"])])
def test_a_relation_breaks_while_the_columns_stay(usual, shuffled, pairs):
    today = orders(3)
    today[shuffled] = RNG(0).permutation(today[shuffled])
    found = scheffe.compare(usual, scheffe.profile(today), fail_above=0.1)
    assert found.changed == [] and found.failed
    assert [set(each.columns) for each in found.pairs] == [set(each.split()) for each in pairs]


def test_the_rank_correlation_is_spearmans_and_missing_rows_break_no_pair(usual):
    today = orders(3).assign(line=lambda rows: rows.x + 3 * rows.y)
    (pair,) = (
        each
        for each in scheffe.compare(usual, scheffe.profile(today.assign(line=today.line * 0.2**0.5))).pairs
        if set(each.columns) == {"x", "line"}
    )
    assert (pair.first, pair.second) == pytest.approx(
        (0.69, stats.spearmanr(today.x, today.line)[0]), abs=0.01
    )
    found = scheffe.compare(
        usual, scheffe.profile(orders(3).assign(x=lambda rows: spoilt(rows.x, 0.3, np.nan)))
    )
    assert (found.changed, found.pairs) == (["x"], [])


def test_the_command_ranks_the_columns_and_takes_a_jobs_limits(usual, cli):
    usual.save("usual.zarr")
    today = orders(3, 3000).assign(extra=1, y=lambda rows: rows.y + 1, flag=None).drop(columns="side")
    scheffe.profile(today).save("today.zarr")
    found = json.loads(cli("compare usual.zarr today.zarr --json").out)
    assert set(found["changed"][:3]) == {"extra", "side", "flag"} and found["changed"][3:] == ["y"]
    assert found["columns"]["side"]["reasons"] == ["The column has vanished."]
    assert "flag" in cli("compare usual.zarr today.zarr -c flag -c side --fail-above 1", status=3).err
    assert (
        "0.375 times the baseline's 8,000"
        in cli("compare usual.zarr today.zarr -c x --fail-rows 0.5 2", status=3).err
    )
    assert "must be below 1" in cli("compare usual.zarr today.zarr -c x --limit x 0.9 below 1", status=3).err
    cli(
        "compare usual.zarr today.zarr -c x --fail-rows 0.3 2 --fail-ratio 1.2 --limit x 0.9 above 1 -o x.png"
    )
    assert 'Did you mean "tails"?' in cli("compare usual.zarr today.zarr --allow tail", status=2).err


def test_float32_spells_the_same_values():
    prices = [np.round(RNG(seed).exponential(size=20_000), 1) for seed in (1, 2)]
    assert not scheffe.compare(scheffe.fit(prices[0]), scheffe.fit(prices[1].astype(np.float32))).differs


@pytest.mark.parametrize("sizes", [(3000, 3000), (50_000, 300)])
@pytest.mark.parametrize("spread", [0, 1.5])
def test_the_test_of_shares_keeps_its_level(sizes, spread):
    rng, law = RNG(0), 1 / np.arange(1, 201) ** 1.5

    def sample(rows):
        labels = rng.choice(200, rows, p=law / law.sum())
        weights = rng.lognormal(0, spread, rows) * (1 + spread * (labels % 2))
        shares, squares = (np.bincount(labels, (weights / weights.sum()) ** power, 200) for power in (1, 2))
        return Shares(shares, shares, squares, 1 / squares.sum())

    first, second = ([sample(rows) for _ in range(30)] for rows in sizes)
    assert np.mean([changes(a, b, 0.05).proven.any() for a in first for b in second]) <= 0.05


@pytest.mark.parametrize(
    "spoil",
    [
        lambda times: times.where(times.index % 50 > 0, np.datetime64("9999-12-31", "s")),
        lambda times: times + np.timedelta64(20 * 365, "D"),
        lambda times: times.where(times.index % 2 > 0, times.median()),
    ],
)
def test_a_clock_that_jumps_or_sticks(usual, spoil):
    today = orders(3).assign(joined=lambda rows: spoil(rows.joined))
    found = scheffe.compare(usual, scheffe.profile(today), fail_above=0.1)
    assert found.changed == ["joined"] and found.failed


def test_a_quiet_lake_whose_columns_move_every_day(tmp_path):
    for number in (1, 2):
        rng, rows = RNG(number), 6000 // number
        seconds = 1.7e9 + 86_400 * (number + rng.random(rows))
        columns = {
            "epoch": seconds,
            "order": 2000.0 * number + np.arange(rows) // 3,
            "at": seconds.astype("M8[s]"),
        }
        columns |= {"date": f"2024-03-0{number}", "shifted": rng.poisson(10**5 + 1950 * number, rows)}
        (folder := tmp_path / f"part={number}").mkdir()
        pd.DataFrame(columns).to_parquet(folder / "0.parquet")
    days = (
        scheffe.profile(tmp_path, where=f"at {side} {np.datetime64(1_700_172_800, 's')}")
        for side in ("<", ">=")
    )
    assert scheffe.compare(*days).changed == ["shifted"]


def test_a_few_cells_of_a_csv_file_change_no_type(tmp_path):
    for number, (code, note) in enumerate([("12345", "hello"), ("01234", "12")]):
        rows = pd.DataFrame(
            {"zip": [code, *map(str, RNG(number).integers(10_000, 10_050, 500))], "note": None}
        )
        rows.loc[3, "note"] = note
        rows.to_csv(tmp_path / f"{number}.csv", index=False)
    found = scheffe.compare(*(scheffe.profile(tmp_path / f"{number}.csv") for number in (0, 1)))
    assert not found.differs and all(each.notes for each in found.columns.values())


@pytest.mark.parametrize("sizes", [(300, 300), (20_000, 200), (5000, 5000)])
def test_a_code_beside_its_name_is_no_changed_pair(sizes):
    rng, law = RNG(0), 1 / np.arange(1, 51)

    def tables(rows):
        code = rng.choice(50, rows, p=law / law.sum())
        x = rng.normal(size=rows)
        values = np.array([code, code * 37 % 50, x, np.sin(9 * x), spoilt(x, 0.005, 9, rng)])
        return RankTables.of("abcde", Sample(rng.random(rows), values, np.ones(rows)), rows)

    first, second = ([tables(rows) for _ in range(20)] for rows in sizes)
    assert np.mean([bool(changed_pairs(a, b, 0.05)) for a in first for b in second]) <= 0.05


def test_a_shift_hides_no_broken_pair(usual):
    today = orders(3).assign(line=lambda rows: RNG(0).permutation(rows.line) + 1, x=lambda rows: rows.x + 1)
    assert {"x", "line"} in [
        set(each.columns) for each in scheffe.compare(usual, scheffe.profile(today)).pairs
    ]


def test_a_merge_counts_as_one_of_its_days_however_it_is_taken(usual):
    nested = scheffe.merge([usual, scheffe.merge([scheffe.profile(orders(number)) for number in (3, 4)])])
    today = scheffe.profile(orders(5))
    assert (
        scheffe.compare(nested, today).rows == scheffe.compare(nested["x"], today["x"]).rows == (8000, 8000)
    )
