"""The counts of text, against `Counter`."""

from collections import Counter
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scheffe
from scheffe.estimators.profiles import category_counting, distinct, loops
from scheffe.storage.sources import table
from scheffe.storage.sources.texts import to_texts

RNG = np.random.default_rng


def test_the_hashes_that_stores_hold_never_change():
    strings = to_texts(pa.array(["", "a", "a\0", "exactly8", "longer than sixteen bytes"])).strings
    assert loops.hash_strings(*strings).tolist() == [
        -2152535657050944081,
        1387786489429541378,
        -9133900205235055403,
        -5369639418118048755,
        -1722233905321485224,
    ]


@pytest.mark.parametrize("count", [1, 300, 3000, 40_000, 10**6])
def test_the_estimated_distinct_values(count):
    hashes = RNG(count).integers(-(2**63), 2**63, count)
    halves = [
        distinct.sketch_of(np.zeros_like(part), part)
        for part in (hashes[: count * 2 // 3], hashes[count // 3 :])
    ]
    assert distinct.estimate(distinct.added(halves), 2).tolist() == [pytest.approx(count, rel=0.025), 0]


@settings(max_examples=20)
@given(st.sampled_from([None, "weight", "frequency"]), st.sampled_from([20, 10**4]), st.integers(0, 1000))
@pytest.mark.slow
def test_any_split_counts_exactly_or_within_the_stated_bound(weighting, room, seed):
    rng = RNG(seed)
    rows = {
        "x": np.array([f"é{k}" for k in rng.zipf(1.4, 3000) % 300], dtype=object),
        "g": np.sort(rng.integers(0, 3, 3000))[:: 1 if seed % 2 else -1],
        "w": rng.integers(1, 4, 3000) * (10.0 ** rng.integers(-150, 150) if weighting == "weight" else 1),
    }
    cut, options = rng.integers(1, 2999), {weighting: "w"} if weighting else {}
    with patch.object(category_counting, "EXACT_CATEGORIES", room), patch.object(table, "CHUNK_ROWS", 500):
        parts = [
            scheffe.fit({name: own[part] for name, own in rows.items()}, "x", by="g", **options)
            for part in (np.s_[:cut], np.s_[cut:])
        ]
        hidden = any(each.identifier for part in parts for each in part.values())
        found = dict(scheffe.merge(parts)) | {"all": scheffe.merge(parts, by="")}
    for label, own in found.items():
        chosen, counted = (rows["g"] == label) | (label == "all"), Counter()
        for x, w in zip(rows["x"][chosen], rows["w"][chosen], strict=True):
            counted[x] += w if weighting else 1
        for x, weight in counted.items():
            assert -1e-12 < weight / counted.total() - own.shares.get(x, 0) < own.share_error + 1e-12
        assert hidden or own.share_error <= (1 / room if room < 300 else 0)
        assert own.shares.keys() <= counted.keys() and sum(own.shares.values()) + own.other == pytest.approx(
            1
        )
        assert own.distinct == pytest.approx(len(counted), rel=0.03 * bool(own.share_error))


def test_the_commonest_thousand_are_exact_up_to_the_limit():
    codes = np.concatenate([np.arange(2**16).repeat(3), RNG(0).zipf(1.3, 50_000) % 2**16])
    column, counts = pa.array(RNG(1).permutation(codes)).cast(pa.string()), np.bincount(codes)
    found = scheffe.profile({"x": column})["x"]
    assert (found.distinct, found.share_error, len(found.shares)) == (2**16, 0, 1000)
    assert found.shares == {label: counts[int(label)] / len(codes) for label in found.shares}
    assert found.other == pytest.approx(np.sort(counts)[:-1000].sum() / len(codes))


def test_a_label_that_may_have_been_dropped_is_not_called_new():
    def day(seed, extra):
        rng = RNG(seed)
        labels = np.where(rng.random(60_000) < 0.5, rng.integers(0, 5, 60_000), rng.integers(5, 5000, 60_000))
        return scheffe.fit({"x": [*(f"k{each}" for each in labels), *extra]}, "x")

    with patch.object(category_counting, "EXACT_CATEGORIES", 100):
        before, after = day(0, ["seen"] * 5), day(1, ["seen"] * 3000)
    assert "seen" not in before.shares and before.share_interval("seen")[1] > 5 / before.rows
    for found in (scheffe.compare(before, after), scheffe.compare(after, before)):
        assert (found.new_categories, found.vanished_categories) == ([], [])
        assert [each.words[:19] for each in found.findings if each.serious] == ['The share of "seen"']


def test_long_and_broken_texts_stay_apart():
    texts = [b"x" * 2000 + b"a", b"x" * 2000 + b"b", b"\xff", b"", b"x" * 1024] * 3
    shares = scheffe.profile({"x": pa.array(texts)})["x"].shares
    assert set(shares.values()) == {0.2} and {"", "\\xff", "x" * 1024} < shares.keys()
    assert max(map(len, shares)) < 1050
