"""The HTML report in headless Chromium: its numbers against Python's, with no errors and no requests."""

import hashlib
import io

import numpy as np
import polars as pl
import pytest
from support.projects import pdf_pages, rows, sized
from support.service import months

import signoff
from signoff.report.cli.commands import run
from signoff.report.render import explorer, numbers

pytestmark = pytest.mark.xdist_group("browser")

VALIDATION, TEST = sized(rows(1, 2000, digits=2)), sized(rows(2, 900, digits=6))
CONFIGS = {
    "threshold": {"costs": {"false_positive": 0.1, "false_negative": 0.3}},
    "band": {"costs": {"false_negative": 4, "abstain": 0.3, "true_positive": -0.5}},
    "selective": {"data": {"task": "selective", "correct": "label"}, "costs": {"abstain": 0.2}},
    "weighed": {
        "data": {"weight": "w", "amount": "eur"},
        "costs": {"false_negative": {"each": 2, "per_amount": 0.1}, "abstain": 0.3},
        "review": {"recall": 0.8, "specificity": 0.9},
    },
    "lower": {"data": {"direction": "lower", "positive": 0}, "costs": {"abstain": 0.2}},
}
FLAG, CLEAR = "#flag-edge [type=text]", "#clear-edge [type=text]"


@pytest.fixture
def show(browser, tmp_path):
    faults, contexts = [], []

    def open_report(data, config, draft=False, **options):
        result = signoff.evaluate(data, config, draft=draft)
        url = result.write(tmp_path, pdf=False)["report.html"].as_uri()
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on(
            "request",
            lambda request: request.url.startswith((url, "data:", "blob:")) or faults.append(request.url),
        )
        page.goto(url)
        if options.get("java_script_enabled", True):
            page.wait_for_selector("#pager:visible")
        return result, page

    yield open_report
    for context in contexts:
        context.close()
    assert faults == []


def enter(page, selector, text):
    page.fill(selector, str(text))
    page.press(selector, "Enter")


def downloaded(page):
    with page.expect_download() as download:
        page.click("#pager-download")
    return download.value.suggested_filename, download.value.path().read_bytes()


def type_into(page, selector, text):
    page.locator(selector).select_text()
    page.locator(selector).press_sequentially(text)


def on_page(page):
    read = "(cell) => [cell.dataset.measure ?? cell.classList[1], cell.firstChild.textContent]"
    cells = page.locator("[data-measure], #explorer [class*=cell-]")
    return dict(cells.evaluate_all(f"(cells) => cells.map({read})"))


def assert_shows(page, data, config, policy):
    """The page equals Python's result for that policy, fixed on the same rows."""
    result, shown = signoff.evaluate(data, config | {"policy": policy}), on_page(page)
    expected = {f"cell-{cell}": numbers.count(cases) for cell, cases in enumerate(result.outcome.cells)}
    expected |= {name: numbers.percent(estimate.value) for name, estimate in result.measures.items()}
    expected |= {
        "cost": numbers.amount(result.measures["cost"].value),
        "total_cost": (numbers.amount if result.counts.scale else numbers.exact)(result.outcome.total_cost),
    }
    assert len(shown) >= 9
    assert shown == {name: expected[name] for name in shown}


@pytest.mark.parametrize("kind", CONFIGS)
def test_typed_thresholds_give_pythons_numbers_on_the_choosing_rows(show, kind, tmp_path):
    config = CONFIGS[kind]
    result, page = show({"validation": VALIDATION, "test": TEST}, config)
    verdict, record = page.inner_text("#summary"), on_page(page)
    rng = np.random.default_rng(0)
    ties = rng.choice(VALIDATION["score"], 6)
    for pair in (
        np.concatenate([ties, np.nextafter(ties, 2), rng.random(8), [-1, 2, 2, 3]]).reshape(-1, 2).tolist()
    ):
        flag, clear = sorted(pair, reverse=kind != "lower")
        policy = {"threshold": flag}
        enter(page, FLAG, flag)
        if result.kind == "band":
            enter(page, CLEAR, clear)
            policy["abstain_from"] = clear
        assert float(page.input_value(FLAG)) == flag
        assert_shows(page, VALIDATION, config, policy)
    assert page.inner_text("#state").startswith("This is not")
    page.click("#reset")
    assert (on_page(page), page.inner_text("#summary")) == (record, verdict)
    assert (page.inner_text("#state"), float(page.input_value(FLAG))) == (
        "This is the policy of record.",
        result.policy.threshold,
    )
    for rows_of, name in (
        ("the test rows", "thresholds.csv"),
        ("the validation rows", "thresholds-validation.csv"),
    ):
        page.select_option("#pager-table", label=rows_of)
        content, note = (tmp_path / name).read_bytes(), page.inner_text("#thresholds")
        assert downloaded(page) == (name, content)
        assert f"{name}, SHA-256 {hashlib.sha256(content).hexdigest()}" in note
        assert (note.count("SHA-256"), "PDF" in note) == (1, False)


def test_the_slider_and_the_keyboard_move_the_counts_and_the_markers(show):
    result, page = show(VALIDATION, CONFIGS["threshold"])
    slider, rings = page.locator("#flag-edge [type=range]"), page.locator(".marked i:visible")
    before = [ring.get_attribute("style") for ring in rings.all()]
    slider.press("ArrowRight")
    flagged = VALIDATION.filter(pl.col("score") >= result.policy.threshold)["score"].unique().sort()
    assert float(page.input_value(FLAG)) == flagged[1]
    slider.fill("250")
    assert_shows(page, VALIDATION, CONFIGS["threshold"], {"threshold": float(page.input_value(FLAG))})
    assert [ring.get_attribute("style") != old for ring, old in zip(rings.all(), before, strict=True)] == [
        True,
        True,
    ]
    slider.press("End")
    assert (page.input_value(FLAG), on_page(page)["precision"]) == ("flag nothing", "undefined")
    enter(page, FLAG, "0,4")
    assert on_page(page)["precision"] == "undefined"


def test_a_bands_edges_follow_each_key_and_cannot_cross(show):
    _, page = show(VALIDATION, CONFIGS["band"])
    clear = float(page.input_value(CLEAR))
    type_into(page, FLAG, "0.9")  # it passes through 0, which must not drag the other edge along
    assert page.inner_text("#state").startswith("This is not")
    assert_shows(page, VALIDATION, CONFIGS["band"], {"threshold": 0.9, "abstain_from": clear})
    enter(page, CLEAR, "")
    assert (page.input_value(FLAG), on_page(page)["abstain_rate"]) == ("0.9", "0%")
    enter(page, FLAG, 0.01)
    assert (page.input_value(CLEAR), on_page(page)["abstain_rate"]) == ("0.01", "0%")


@pytest.mark.parametrize(("direction", "positive", "point"), [("higher", 1, 0.8), ("lower", 0, 0.7)])
def test_what_is_typed_is_never_shown_with_another_thresholds_figures(show, direction, positive, point):
    data = {"direction": direction, "positive": positive}
    _, page = show(VALIDATION, {"data": data | {"resolution": 0.1}})
    type_into(page, FLAG, "0.75")
    assert f"figures are for {point}." in page.inner_text("#flag-edge")
    page.press(FLAG, "Enter")
    assert float(page.input_value(FLAG)) == point
    for text in ("0,4", "40%", "0x1"):
        type_into(page, FLAG, text)
        assert f"“{text}” is not a number" in page.inner_text("#flag-edge")
        assert_shows(page, VALIDATION, {"data": data}, {"threshold": point})


def test_the_controls_and_the_figures_agree_after_back(show):
    config = CONFIGS["threshold"]
    _, page = show({"validation": VALIDATION, "test": TEST}, config)
    enter(page, FLAG, 0.9)
    page.press("#ratio input", "End")
    page.select_option("#pager-table", index=0)
    page.goto("about:blank")
    page.go_back()
    page.wait_for_selector("#pager:visible")
    assert_shows(page, VALIDATION, config, {"threshold": float(page.input_value(FLAG))})
    assert ("100 ×" in page.inner_text("#price")) == (page.input_value("#ratio input") == "40")
    assert ("validation" in page.input_value("#pager-table")) == (
        "validation" in page.inner_text("#pager-note")
    )


def test_the_explorer_says_which_limits_a_setting_misses(show):
    frame = pl.DataFrame({"score": [0.9, 0.5, 0.5, 0.1], "label": [1, 1, 0, 0], "n": [2000, 249, 251, 900]})
    config = {
        "data": {"task": "selective", "correct": "label", "count": "n"},
        "costs": {"abstain": 0.2},
        "constraint": [{"measure": "risk", "max": 0.1}],
        "gate": ["coverage>=0.5", "roc_auc>=0.6"],
    }
    _, page = show(frame, config)
    outcomes = page.locator("#explored-limits td:last-child")
    assert outcomes.all_inner_texts() == ["Meets the limit", "Not worked out here", "Meets the limit"]
    assert "misses" not in page.inner_text("#answer")
    for _ in range(5):
        page.press("#ratio input", "ArrowRight")
    assert "It misses the constraint risk ≤ 10%." in page.inner_text("#answer")
    page.click("#take-best")
    assert (on_page(page)["risk"], outcomes.last.inner_text()) == ("10.04%", "✕ Misses the limit")


@pytest.mark.parametrize(
    ("gate", "more"),
    [
        ("f1>=0.75", {}),
        (
            "cost<=0.03",
            {
                "data": {"amount": "eur", "max_amount": 3},
                "costs": {"false_positive": {"per_amount": 0.1}, "false_negative": 0},
            },
        ),
        (
            "miss_rate<=0.075",
            {
                "policy": {"threshold": 0.5, "abstain_from": 0.3},
                "costs": {"abstain": 0.1},
                "review": {"recall": 0.7},
            },
        ),
    ],
)
def test_a_value_on_its_limit_is_within_it(show, gate, more):
    frame = pl.DataFrame(
        {"score": [0.9, 0.8, 0.4, 0.1], "label": [1, 0, 1, 0], "n": [30, 10, 10, 50], "eur": 3.0}
    )
    config = (
        {"policy": {"threshold": 0.5}, "gate": [gate]}
        | more
        | {"data": {"count": "n", **more.get("data", {})}}
    )
    result, page = show(frame, config)
    assert result.gates[0].estimate.value == result.gates[0].limit.value
    assert page.inner_text("#explored-limits td:last-child") == "Meets the limit"


def test_a_draft_is_no_policy_of_record_and_its_print_is_marked_on_every_page(show):
    result, page = show(VALIDATION, {"data": {"synthetic": True}}, draft=True)
    assert "of record" not in page.inner_text("#explore")
    pages = pdf_pages(io.BytesIO(page.pdf()))
    assert len(pages) > 3
    for mark in (result.digest[:16], "Draft: not for signature", "Synthetic data"):
        assert all(mark in text for text in pages)


def test_a_phone_cuts_no_table_and_charts_stay_legible_in_forced_colours(browser, fabric):
    options = {"viewport": {"width": 390, "height": 800}, "forced_colors": "active", "color_scheme": "dark"}
    with browser.new_context(offline=True, **options) as context:
        page = context.new_page()
        page.goto((fabric / "report.html").as_uri())
        page.wait_for_selector("#pager:visible")
        cut = "(all) => all.filter((e) => e.scrollWidth > e.clientWidth + 1).map((e) => e.innerText)"
        assert page.locator(".table:visible, td:visible, main").evaluate_all(cut) == []
        look = "(all) => all.map((e) => [e.width / e.naturalWidth, getComputedStyle(e).backgroundColor])"
        scales, grounds = zip(*page.locator("figure img").evaluate_all(look), strict=True)
        assert min(scales) >= 1 and set(grounds) == {"rgb(255, 255, 255)"}


@pytest.mark.parametrize(
    ("kind", "price"), [("threshold", "false_negative"), ("band", "false_negative"), ("selective", "abstain")]
)
def test_the_cost_control_shows_pythons_optimum(show, kind, price):
    config = CONFIGS[kind]
    _, page = show(VALIDATION, config)
    for _ in range(3):
        page.press("#ratio input", "ArrowRight")
    page.click("#take-best")
    doubled = signoff.evaluate(
        VALIDATION, config | {"costs": config["costs"] | {price: 2 * config["costs"][price]}}
    )
    assert "2 × the stated cost" in page.inner_text("#price")
    assert float(page.input_value(FLAG)) == doubled.policy.threshold
    assert page.inner_text("#answer").count(numbers.amount(doubled.measures["cost"].value)) == 2


def test_the_table_pages_jumps_and_downloads_whole(show, tmp_path):
    extremes = pl.DataFrame({"score": [float("inf"), -1e-300, float("-inf")], "label": [1, 0, 0]})
    test = pl.concat([TEST, extremes], how="diagonal").with_columns(n=pl.int_range(pl.len()) ** 4 + 1)
    data = {"validation": VALIDATION.with_columns(n=1), "test": test}
    _, page = show(data, CONFIGS["threshold"] | {"data": {"count": "n"}})
    written = pl.read_csv(tmp_path / "thresholds.csv", schema_overrides={"threshold": pl.Float64})
    enter(page, "#pager-jump input", 0.4)
    line = written.filter(pl.col("threshold") >= 0.4).row(-1, named=True)
    assert page.locator(".found td").all_inner_texts()[:3] == [
        str(line["threshold"]),
        f"{line['tp']:,}",
        f"{line['fp']:,}",
    ]
    first = int(page.inner_text("#pager-place").split()[1])
    page.click("#pager-next")
    assert page.inner_text("#pager-place").startswith(f"Rows {first + 50} to {first + 99} of {len(written)}")
    assert downloaded(page) == ("thresholds.csv", (tmp_path / "thresholds.csv").read_bytes())
    page.eval_on_selector("#pager-table option:checked", "(option) => (option.dataset.sha256 = 'another')")
    assert downloaded(page)[0] == "thresholds-rebuilt.csv"


def test_beyond_the_limit_it_holds_an_exact_subset_and_says_so(show, monkeypatch):
    monkeypatch.setattr(explorer, "EMBEDDED_UP_TO", 2000)
    monkeypatch.setattr(explorer, "SUBSET", 20)
    frame = rows(3, 6000, digits=9)
    _, page = show(frame, CONFIGS["threshold"])
    assert "exact subset of the 6,001 candidates" in page.inner_text("#pager-place")
    assert "thresholds.csv" in page.inner_text("#explorer")
    assert downloaded(page)[0] == "thresholds-subset.csv"
    enter(page, FLAG, 0.1)
    applied = float(page.input_value(FLAG))
    assert applied > 0.1
    assert_shows(page, frame, CONFIGS["threshold"], {"threshold": applied})


def test_hostile_labels_stay_text_and_a_phone_needs_no_sideways_scroll(show):
    hostile = '</script><img src=x onerror="alert(1)">' + "w" * 60
    frame = VALIDATION.with_columns(pl.col("label").replace_strict({1: hostile, 0: "ok"}), g=pl.lit(hostile))
    config = {
        "model": {"name": hostile, "version": '"><script>alert(2)</script>'},
        "data": {"positive": hostile, "groups": ["g"]},
        "costs": {"unit": "</script><b>", "abstain": 0.2},
        "gate": [{"measure": "recall", "min": 0.5, "by": "g"}],
    }
    _, page = show(frame, config, viewport={"width": 375, "height": 700})
    assert page.inner_text("h1").startswith(hostile)
    assert page.locator("img[src=x]").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_it_reads_without_scripts(show, tmp_path):
    _, page = show(VALIDATION, CONFIGS["band"], java_script_enabled=False)
    assert page.is_visible("#needs-script") and not page.is_visible("#explorer")
    assert page.locator("#thresholds tbody tr:visible").count() == VALIDATION["score"].n_unique() + 1
    page.click("nav >> text=Limits")
    assert page.url.endswith("#limits")
    assert (tmp_path / "report.html").stat().st_size < 1_000_000


def test_a_check_of_targets_and_its_history_fit_a_phone(browser, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    targets = [{"name": name, "score": "score", "label": "label"} for name in "ab"]
    config = {"policy": {"threshold": 0.5}, "gate": ["recall>=0.7"], "target": targets}
    signoff.evaluate(TEST.select("score", "label"), config).write("out", pdf=False)
    signoff.check(months(2.5, 2.5, 0.3, 0.3, 0.3), policy="out", time="day").write("checked", pdf=False)
    assert [run(["archive", folder]) for folder in ("out", "checked")] == [0, 0]
    with browser.new_context(offline=True, viewport={"width": 390, "height": 800}) as context:
        page = context.new_page()
        for name in ("archive/index.html", "checked/report.html"):
            page.goto((tmp_path / name).as_uri())
            boxes = page.eval_on_selector_all("td, img", "all => all.map(e => e.getBoundingClientRect())")
            assert all(box["left"] >= 0 and box["right"] <= 390 for box in boxes)
        assert page.locator(".grid td:nth-child(4):visible").all_inner_texts() == ["✕", "✕"]
