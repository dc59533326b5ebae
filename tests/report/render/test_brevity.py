"""A report prints what it used, once, and a plain one is short."""

import re
from html import unescape

import numpy as np
import polars as pl
import pytest
from support.projects import EXAMPLES, pdf_pages, rows, sized

import signoff
from signoff.metrics.core.counts import CountTable
from signoff.report.record.branding import Branding
from signoff.report.render.document import Document, Media
from signoff.report.render.excerpts import shortest

COSTS = {"false_positive": 1, "false_negative": 4, "unit": "EUR"}
GATES = ["recall>=0.85", "precision>=0.6", "specificity>=0.7"]
FIXED = {"policy": {"threshold": 0.5}}


def section(result, name):
    """Return the words of one section, as it is on paper."""
    document = Document(result.contents.record, result.contents.tables, Branding())
    table = {"name": "thresholds.csv", "sha256": ""}
    html = document.render("paper", Media(dict.fromkeys(document.charts(), ""), {"thresholds": table}))
    found = html.partition(f'<section id="{name}">')[2].partition("</section>")[0]
    return " ".join(unescape(re.sub("<[^>]+>", " ", re.sub("</?(bdi|b)>", "", found))).split())


@pytest.mark.parametrize(
    ("data", "config"),
    [
        (rows(1, 190, digits=17), {}),
        (rows(1, 3000, digits=17), {"costs": COSTS, "gate": GATES}),
        (
            {"validation": rows(1, digits=17), "test": rows(2, 90, digits=17)},
            {"costs": COSTS, "gate": GATES},
        ),
    ],
    ids=["bare", "certified", "held out"],
)
def test_a_plain_report_has_all_that_matters_on_five_pages_of_the_shorter_paper(data, config, tmp_path):
    result = signoff.evaluate(data, config | {"report": {"paper": "Letter"}})
    pages = pdf_pages(result.write(tmp_path)["report.pdf"])
    text, counts, cells = " ".join(pages), result.counts, result.outcome
    assert len(pages) <= 5
    for pattern in (
        rf"Positives .*{counts.positives:,} Negatives .*{counts.negatives:,}",
        "Tie rule",
        rf"{cells.tp:,} TP {cells.fn:,} FN .* {cells.fp:,} FP {cells.tn:,} TN",
        f"Average precision is {result.ranking.average_precision.value:.3f}",
        "Cheapest of all" if config else "no candidate makes fewer errors",
        "Observed Lower",
        "What the bounds assume",
    ):
        assert re.search(pattern, text), pattern
    assert not re.search(r"\.\d{9}", text)
    assert bool(re.search("(?i)cost|cheap", text)) == bool(config)


@pytest.mark.parametrize("direction", ["higher", "lower"])
@pytest.mark.parametrize("scale", [1e-7, 1, 300])
def test_a_listed_threshold_is_the_shortest_decimal_that_picks_its_rows(direction, scale):
    scores = np.append(np.random.default_rng(0).normal(size=40) * scale, [0.0, np.inf, -np.inf])
    table = CountTable.of(scores, np.arange(len(scores)) % 2 == 0, direction=direction)

    def picked(edge):
        return int(np.sum(scores >= edge if direction == "higher" else scores <= edge))

    for cut, score in enumerate(table.scores[1:-1].tolist(), 2):
        found = shortest(table, cut)
        assert picked(found) == cut
        digits = len(f"{abs(found):.14e}".partition("e")[0].replace(".", "").rstrip("0"))
        if digits > 1:  # then neither neighbour with one digit fewer picks these rows
            step = 10.0 ** (np.floor(np.log10(abs(score))) - digits + 2)
            assert all(picked(way(score / step) * step) != cut for way in (np.floor, np.ceil))


@pytest.mark.parametrize(
    ("config", "printed", "absent"),
    [
        (FIXED, ["Bounds on a rate (guaranteed)"], ["Gaffke", "Gates", "Costs", "Certifying"]),
        ({}, ["Bounds on a rate (not guaranteed here)"], ["Gaffke"]),
        (FIXED | {"costs": COSTS}, ["a mean or a ratio (guaranteed)", "preprint"], ["cluster"]),
        (FIXED | {"data": {"cluster": "c"}}, ["clustered rows (approximate)", "preprint"], ["Clopper"]),
        (
            FIXED | {"data": {"cluster": "c", "max_cluster": 5}},
            ["clustered rows (guaranteed)"],
            ["largest seen"],
        ),
        (FIXED | {"data": {"weight": "w"}}, ["weighted rows (approximate)"], ["Clopper", "withheld"]),
        ({"gate": ["recall>=0.7"]}, ["choose it (guaranteed)", "ordinary bound"], ["staircase", "SGR"]),
        ({"gate": ["precision>=0.6"]}, ["staircase", "no outside review"], ["ordinary bound", "SGR"]),
    ],
)
def test_the_methods_are_those_that_were_used_and_have_the_records_standing(config, printed, absent):
    frame = sized(rows(1)).with_columns(c=pl.int_range(pl.len()) // 3)
    columns = [value for value in config.get("data", {}).values() if value in frame.columns]
    text = section(signoff.evaluate(frame.select("score", "label", *columns), config), "methods")
    assert [each for each in printed + absent if each in text] == printed


def test_page_1_has_each_segments_threshold_and_no_later_page_repeats_them():
    result = signoff.evaluate(config=EXAMPLES / "loans" / "signoff.toml")
    first, later = section(result, "summary"), section(result, "policy")
    for segment in result.deciders.segments:
        edge, cells = result.policy.of(segment.value).threshold, segment.cells
        assert f"region: {segment.value} flag ≥ {edge} {sum(cells):,} {cells[1]} {cells[4]}" in first
        assert str(edge) not in later
    assert "The policy treats groups differently" in first


def test_too_many_segments_for_page_1_are_in_the_section_on_the_policy():
    frame = rows(1).with_columns(g=(pl.int_range(pl.len()) % 12).cast(str))
    result = signoff.evaluate(
        frame, {"policy": {"by": "g", "threshold": {str(n): n / 20 for n in range(12)}}}
    )
    assert ["g: 11 flag ≥ 0.55" in section(result, name) for name in ("summary", "policy")] == [False, True]


def test_page_1_has_the_stated_grades():
    frame = rows(1)
    first = section(signoff.evaluate(frame, FIXED | {"data": {"bands": {"score": [0.3, 0.7]}}}), "summary")
    middle = frame.filter(pl.col("score").is_between(0.3, 0.7, closed="left"))
    assert f"0.3 to under 0.7 {len(middle)} {middle['label'].mean():.1%}" in first
    assert "Grades" not in section(
        signoff.evaluate(frame, FIXED | {"data": {"scale": "probability"}}), "summary"
    )


def test_page_1_says_in_words_which_classes_are_confused():
    result = signoff.evaluate(config=EXAMPLES / "tickets" / "signoff.toml")
    worst = result.confusions[0]
    assert f"“{worst.truth}” was taken for “{worst.predicted}” {worst.count} times" in section(
        result, "summary"
    )
