"""Page 1: what was decided, on what, and what to do next."""

import re
from html import unescape

import polars as pl
import pytest
from support.projects import COSTS, ONE_FILE, TWO_FILES, fixed, gate, pdf_pages, rows

import signoff
from signoff.report.record.branding import Branding
from signoff.report.render.charts import figures
from signoff.report.render.charts.lettering import letterings
from signoff.report.render.document import Document, Media

TWO = {"validation": rows(1), "test": rows(2)}
SELECTIVE = {"data": {"task": "selective", "correct": "label"}, "costs": {"abstain": 0.2}}


def words(html):
    return " ".join(unescape(re.sub("<[^>]+>", " ", re.sub("</?bdi>", "", html))).split())


def printed_charts(result):
    return figures.exported(result.contents.record.findings[0], result.contents.tables[None])


def page_one(result):
    document = Document(result.contents.record, result.contents.tables, Branding())
    html = document.render("notebook", Media({}))
    return words(html.partition("<main>")[2])


def test_it_gives_the_use_the_claims_the_counts_and_what_is_assumed(fabric):
    page, result = pdf_pages(fabric / "report.pdf")[0], signoff.load(fabric)
    for text in (
        "For: Reject defective panels",
        "Not for: printed or coated fabric.",
        "at most 5.53% of defects are cleared without review",
        "Next: weigh what is assumed, then sign",
        f"Defects {result.outcome.tp} caught",
        f"{result.ranking.average_precision.value:.3f}",
        "The panels are like those in service, and unseen in training.",
        "The labels are right.",
        "Reviewers make no errors.",
    ):
        assert text in page
    assert not re.search(
        r"\bcases?\b|\bpositives\b|_|`", re.sub("“.*?”", "", page)
    )  # but in the user's names


@pytest.mark.parametrize(
    ("data", "config", "step"),
    [
        (TWO, {"gate": ["recall>=0.95"], "policy": {"threshold": 0.6}}, "do not approve"),
        (TWO, {"gate": ["recall>=0.83"], "policy": {"threshold": 0.5}}, "a fresh sample of about"),
        (TWO, {}, "judge that yourself"),
        (rows(1), {}, "for a result that can be signed"),
        (
            rows(1),
            {"constraint": [{"measure": "recall", "min": 1}, {"measure": "precision", "min": 1}]},
            "relax",
        ),
    ],
)
def test_each_verdict_has_its_next_step_and_unused_keys_leave_no_trace(data, config, step):
    page = page_one(signoff.evaluate(data, config))
    assert f"Next: {step}" in page
    assert not any(text in page for text in ("For:", "Not for", "Model:", "SHA-256", "not stated"))


def test_a_signer_is_shown_no_key_and_the_terminal_is(splits):
    splits.report(TWO_FILES + gate("miss_rate", "max", 0.3))
    ran = splits.report(TWO_FILES + gate("miss_rate", "max", 0.25))
    page = words(ran.html.partition("<main>")[2].partition('<div id="end-of-summary"')[0])
    assert "These rows were used before" in page and "miss rate ≤ 30%" in page
    assert not re.search("[_`=]", page)
    assert "reuse_reason" in ran.out and "reuse_reason" in ran.html


@pytest.mark.parametrize(
    ("unit", "labels", "counted"),
    [
        ("one skin lesion", ("malignant", "benign"), "“malignant” lesions flagged"),
        ("one image of skin", ("Fraud", "ok"), "frauds flagged"),
        ("a query", ("spam", "ham"), "“spam” cases flagged"),
        ("one scan", ("yes", "no"), "positives flagged"),
        ("one scan", ("{case}<b>", "no"), "positives flagged"),
    ],
)
def test_the_users_words_are_used_where_they_fit_a_sentence(unit, labels, counted):
    frame = rows(1).with_columns(pl.col("label").replace_strict({1: labels[0], 0: labels[1]}))
    config = {"model": {"name": "m", "version": "1", "unit": unit}, "data": {"positive": labels[0]}}
    result = signoff.evaluate(frame, config)
    assert f"{result.outcome.tp} of {result.counts.positives} {counted}" in page_one(result)


@pytest.mark.parametrize(
    ("config", "alt"),
    [
        (ONE_FILE + COSTS, "Cost per case at each threshold"),
        (ONE_FILE + COSTS + gate("recall", "min", 0.7), "Precision against recall"),
        (
            ONE_FILE + 'task = "selective"\ncorrect = "label"\n[costs]\nabstain = 0.2\n',
            "Risk against coverage",
        ),
    ],
)
def test_the_chart_suits_the_question_and_is_printed_once(splits, config, alt):
    printed = splits.report(config).html.partition('<section id="explore"')[0]
    pictures = re.findall('<img src="([^"]+)" alt="([^"]+)"', printed)
    assert pictures[0][1].startswith(alt)
    assert len({url for url, _ in pictures}) == len(pictures) > 2


def test_only_a_pass_gets_a_green_region_and_only_a_certificate_its_strip():
    def charts(data, config, **options):
        result = signoff.evaluate(data, config, **options)
        return printed_charts(result)

    gates = {"gate": ["miss_rate<=0.25", "precision>=0.5"]}
    passed, draft = charts(rows(1), gates), charts(rows(1), gates, draft=True)
    region = passed["precision_recall"].region
    assert (region.x, region.y, region.passed) == ((0.75, 1), (0.5, 1), True)
    assert not draft["precision_recall"].region.passed
    assert (len(passed["choice"].shades), len(draft["choice"].shades)) == (1, 0)
    assert passed["choice"].marks[0].label == "this policy"
    in_a_band = charts(rows(1), gates | {"costs": {"abstain": 0.2}})["precision_recall"].region
    assert (in_a_band.x, in_a_band.label) == ((0, 1), "within limit on\nprecision")


def test_every_line_is_labelled_inside_its_chart(fabric):
    result = signoff.load(fabric)
    for chart in printed_charts(result).values():
        found = {each.text: each.centre for each in letterings(chart)}
        assert found.keys() >= {part.label for part in (*chart.lines, *chart.marks) if part.label}
        assert all(0 < share < 1 for centre in found.values() for share in chart.shares(*centre)[0])


def test_uneven_labels_keep_ap_and_the_misses_off_the_page():
    frame = rows(1).with_columns(label=pl.when(pl.col("score") >= 0.5).then("label"))
    config = {"data": {"missing": "drop"}, "policy": {"threshold": 0.5}, "gate": ["precision>=0.5"]}
    page = page_one(signoff.evaluate(frame, config))
    assert "Misses per 1,000 unknown" in page and "guessing gets" not in page


def test_a_value_shows_its_side_of_a_limit_wherever_it_is_printed(project):
    scores = "score,label,n\n0.9,1,2249\n0.9,0,251\n0.1,0,100\n"
    config = 'task = "selective"\ncorrect = "label"\ncount = "n"\n[costs]\nabstain = 0.2\n' + fixed(0.5)
    ran = project.data(scores=scores).report(ONE_FILE + config + gate("risk", "max", 0.1, "constraint"))
    text = words(ran.html.partition("<main>")[2].partition("</main>")[0])
    assert text.count("10.04%") >= 5 and "10.0%" not in text


BAND = {"costs": {"abstain": 0.2}, "policy": {"threshold": 0.7, "abstain_from": 0.3}}


def test_the_misses_include_those_of_reviewers_as_the_miss_rate_does():
    result = signoff.evaluate(rows(1, 1000), BAND | {"review": {"recall": 0.8}})
    misses = result.measures["miss_rate"].value * result.counts.positives
    note = f"of {result.counts.positives} positives; {misses - result.outcome.fn:.1f} by reviewers"
    assert f"Misses per 1,000 {misses:.1f} {note}" in page_one(result)


@pytest.mark.parametrize(
    ("gates", "heading"),
    [
        (["miss_rate<=0.2"], "Cost by threshold"),
        (["miss_rate<=0.2", "precision>=0.6"], "Flags alone Recall here leaves out reviews."),
    ],
)
def test_a_bands_recall_is_not_left_to_be_read_as_its_miss_rate(splits, gates, heading):
    result = signoff.evaluate(rows(1), BAND | {"gate": gates})
    html = result.write("out", pdf=False)["report.html"].read_text("utf-8")
    assert heading in words(html.partition('<div id="end-of-summary"')[0])


def test_counts_beside_a_weighted_figure_say_that_they_are_not_weighted():
    config = {"data": {"prevalence": 0.05}, "policy": {"threshold": 0.5}, "gate": ["precision>=0.1"]}
    result = signoff.evaluate(rows(1), config)
    page = page_one(result)
    assert f"before weighting, {result.outcome.tp} of" in page and "Limit Estimated Bound" in page


def test_a_baseline_with_no_name_is_known_by_its_column():
    data = {name: frame.with_columns(old=1 - pl.col("score")) for name, frame in TWO.items()}
    page = page_one(
        signoff.evaluate(data, {"baseline": {"score": "old"}, "gate": ["cost<=0 against baseline"]})
    )
    assert "for the model behind “old”" in page


def test_a_certified_gate_shows_its_limit_and_no_better_figure():
    page = page_one(signoff.evaluate(rows(1), {"gate": ["recall>=0.7"]}))
    assert "70% certified for this limit" in page and "proved" not in page
