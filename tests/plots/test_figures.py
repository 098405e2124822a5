"""What a reader sees in a figure."""

from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pytest
from matplotlib import pyplot, rc_context
from naive import q, z
from pytest import approx

import scheffe

pytestmark = pytest.mark.filterwarnings("error")
X = np.random.default_rng(0).normal(size=600)


@pytest.fixture(autouse=True)
def closed():
    yield
    pyplot.close("all")


def texts(legend):
    return [each.get_text() for each in legend.get_texts()]


def test_the_curve_is_the_density_and_its_band_is_whole():
    estimate = scheffe.fit(X[:100])
    ax = estimate.plot()
    assert np.trapezoid(*ax.lines[0].get_data()[::-1]) == approx(1, abs=0.02)
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() <= ax.get_ylim()[1]


def test_atoms_are_named():
    ax = scheffe.fit(np.r_[np.zeros(300), np.full(100, 5.0), 10 * q(600)]).plot()
    assert texts(ax.get_legend()) == ["30% at 0", "10% at 5"]
    assert texts(scheffe.fit([2.5] * 30).plot().get_legend()) == ["100% at 2.5"]


def test_an_atom_that_is_too_small_to_see_is_not_named():
    estimate = scheffe.fit(np.r_[z(20_000), np.full(20, 0.5)])
    assert list(estimate.atoms) == [0.5] and estimate.plot().get_legend() is None


def test_a_small_sample_is_not_dwarfed_by_its_tail():
    rows = np.exp(z(20))
    assert 0.8 * rows.max() < scheffe.fit(rows).plot(scale="linear").get_xlim()[1] < 2.5 * rows.max()


def test_a_few_whole_numbers_are_bars():
    ax = scheffe.fit(np.repeat([1, 2, 3], [500, 300, 200])).plot()
    assert [bar.get_height() for bar in ax.patches if bar.get_height()] == approx([0.5, 0.3, 0.2])


@pytest.mark.parametrize(("view", "function"), [("cdf", "cdf"), ("survival", "sf")])
def test_probabilities_on_the_users_axes(view, function):
    estimate, ax = scheffe.fit(X), pyplot.subplot()
    assert estimate.plot(ax, view=view) is ax
    x, y = ax.lines[0].get_data()
    assert np.nan_to_num(y) == approx(getattr(estimate, function)(x))


@pytest.mark.parametrize(
    "values",
    [
        np.exp(3 * X),
        np.tan(np.pi * (q(600) - 0.5)),
        np.maximum(np.exp(8 + 2 * X) - 500, 0),
        1e6 * X,
        4e5 * q(600),
        pa.array((1e6 * np.exp(X)).astype(int), pa.duration("ms")),
        pa.array((1e6 * np.exp(2 * X)).astype(int), pa.duration("ms")),
        pa.array((1.7e9 + 1e6 * X).astype(int), pa.timestamp("s", "Asia/Tokyo")),
    ],
    ids=["log", "two tails", "zeros", "millions", "six digits", "durations", "log durations", "times"],
)
@pytest.mark.slow
def test_tick_labels_stay_apart(values, quick_search):
    groups = scheffe.fit(pa.table({"x": values, "g": np.arange(600) % 8}), "x", by="g")
    for ax in (groups[0].plot(), groups.plot()[0]):
        ax.figure.draw_without_rendering()
        low, high = ax.get_xlim()
        labels = [each for each in ax.get_xticklabels() if low <= each.get_position()[0] <= high]
        boxes = [each.get_window_extent() for each in labels]
        assert len(boxes) >= 2
        assert all(left.x1 < right.x0 for left, right in pairwise(boxes))


def test_two_columns():
    ax = scheffe.fit({"a": np.maximum(X, 0), "b": z(600)}, ["a", "b"]).plot()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "b")
    assert texts(ax.get_legend()) == ["25%", "50%", "80%", "95%", "99%", f"{np.mean(X <= 0):.1%} at 0"]


def test_a_title_has_the_rows_and_the_error_alone():
    estimate = scheffe.fit(X)
    assert estimate.plot().get_title() == f"600 rows, L1 error about {estimate.l1_error:.2g}"
    with pytest.raises(scheffe.InputError, match='Did you mean "survival"'):
        estimate.plot(view="survivl")


def test_three_columns_have_a_panel_for_each_pair():
    estimate = scheffe.fit(dict(zip("abc", X.reshape(3, -1)[:, :40], strict=True)), list("abc"))
    assert [ax.get_xlabel() + ax.get_ylabel() for ax in estimate.plot()] == ["ab", "ac", "bc"]
    with pytest.raises(scheffe.InputError, match="several panels"):
        estimate.plot(pyplot.subplot())


def test_names_stay_text(tmp_path):
    table = pa.table({"$a_{$": X, "$^$": ["$x^$", "_u", "\x1b[31m", "", None, "<b>"] * 100})
    with rc_context({"svg.fonttype": "none"}):
        scheffe.fit(table, "$a_{$", by="$^$").plot().figure.savefig(tmp_path / "x.svg")
    written = set(ElementTree.parse(tmp_path / "x.svg").getroot().itertext())
    assert {"$a_{$", "$^$", "$x^$", "_u", r"\x1b[31m", '""', "<null>", "<b>"} <= written
