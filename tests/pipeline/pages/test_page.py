"""The page, in a real browser."""

import os
import shutil

import numpy as np
import pyarrow as pa
import pytest
from selenium import webdriver

import scheffe
from scheffe.flows.demo_orders import write_orders

HOSTILE = "</title></style><script>document.title='run'</script><img src=x onerror=alert(1)>{{7*7}}\"'&amp;"
PHONE = 360


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (driver := shutil.which("chromedriver")):
        pytest.skip("chromedriver is not installed")
    options = webdriver.ChromeOptions()
    flags = "headless disable-gpu disable-quic disable-background-networking disable-component-update"
    for flag in [*flags.split(), "no-first-run", f"user-data-dir={tmp_path_factory.mktemp('browser')}"]:
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.add_experimental_option("mobileEmulation", {"deviceMetrics": {"width": PHONE, "height": 740}})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


@pytest.fixture
def show(browser, tmp_path):
    """Write a page and open it on a phone. It fetches nothing, logs nothing, and fits the screen."""

    def opened(results, **options):
        scheffe.report(results, page := tmp_path / "page.html", **options)
        browser.get(page.as_uri())
        assert browser.get_log("browser") == []
        assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
        assert browser.execute_script("return document.documentElement.scrollWidth") == PHONE
        assert "nan" not in page.read_text().replace("dominant", "")
        return lambda selector: [each.text for each in browser.find_elements("css selector", selector)]

    return opened


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    return [scheffe.profile(day) for day in write_orders(tmp_path_factory.mktemp("orders"))[-3:]]


def test_the_verdict_comes_first_and_then_the_columns_ranked(show, browser, days):
    texts = show(days[-1], baseline=scheffe.merge(days[:-1]))
    assert texts("h1") == ["4 of 12 columns and 1 pair changed"]
    assert [each.split()[0] for each in texts("h3")[:4]] == ["amount", "country", "payment", "latency_ms"]
    assert "100 times" in texts("#column-1 .reasons")[0] and texts("#column-3 .marked") == ["CARD"]
    assert texts("#column-4 figcaption") == ["Density", "Share above each value"]
    before, now = (
        browser.find_element("css selector", f"#column-1 path.{side}.area") for side in ("before", "now")
    )
    assert min(before.rect["width"], now.rect["width"]) > PHONE * 0.75
    browser.find_element("link text", "latency_ms").click()
    assert (
        abs(browser.execute_script("return document.querySelector('#column-4').getBoundingClientRect().top"))
        < 2
    )


def test_several_days_are_shown_over_time(show, browser, days):
    texts = show(days)
    assert {"Quantiles over time, on a log scale", "L1 distance from the one before"} < set(
        texts("#column-1 figcaption")
    )
    dots = browser.find_elements("css selector", "#column-1 path.series2.dots")
    assert [each.get_attribute("d").count("M") for each in dots] == [3]
    assert show(days[:2])("h1") == ["No change beyond noise"]


def test_a_single_fit_with_groups_and_a_joint_one(show):
    def table(seed, shift):
        x, y = np.random.default_rng(seed).normal(size=(2, 6000))
        return {"x": x + shift * (np.arange(6000) % 3 == 2), "y": y, "g": np.resize(["a", "b", "c"], 6000)}

    before, after = (scheffe.fit(table(*each), "x", by="g") for each in ((0, 0), (1, 1)))
    texts = show(after, baseline=before)
    assert (texts("h1"), texts("h4")[0], len(texts("svg"))) == (["x changed"], "c", 3)
    assert show(scheffe.fit(table(0, 0), ["x", "y"]))("h4") == ["x", "y"]


def test_names_and_labels_stay_text(show, browser):
    def day(labels, extra):
        columns = {HOSTILE: labels * 100, "g": [HOSTILE, "b" * 300] * 100, "empty": [None] * 200}
        return scheffe.profile(columns | {extra: pa.array([[1]] * 200)}, by="g")

    texts = show([day(["a", "b"], "old"), day([HOSTILE, "\u202eevil"], "new\n")])
    assert texts("script, img") == [] and browser.title != "run"
    assert HOSTILE in texts("header a") and HOSTILE in texts("h4") and "\\u202eevil" in texts(".label")


@pytest.mark.slow
def test_sixty_columns_of_many_groups_and_days_stay_small(tmp_path):
    rng = np.random.default_rng(0)
    columns = {f"x{j}": rng.lognormal(size=600) for j in range(60)} | {"g": np.arange(600) % 6}
    scheffe.report([scheffe.profile(columns, by="g")] * 3, tmp_path / "page.html")
    assert (tmp_path / "page.html").stat().st_size < 3e6
