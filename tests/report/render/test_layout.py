"""How pages are laid out: on screens of every width, in a browser's print, and in the PDF."""

import contextlib
import io

import polars as pl
import pytest
from support.projects import EXAMPLES, ROOT, pdf_pages, rows, with_ids
from support.service import months

import signoff
from signoff.report.cli.commands import run
from signoff.report.render.view import told_apart

pytestmark = pytest.mark.xdist_group("browser")

FAULTS = (ROOT / "tests" / "support" / "layout_faults.js").read_text("utf-8")
WIDTHS = (320, 390, 800, 1024, 1440)
TOPICS = ("abuse", "fraud", "gore", "hate", "impersonation", "spam", "threats")
TARGETS = [f"moderation_policy_category_{topic}_severity_high" for topic in TOPICS]
OWN_TEXT = """See [the audit](https://example.org/a), [the sites](#the-sites) and [the limits](#limits).

# The sites

| Site | Cases | Missed money | Reviewed | Share | Remark |
|---|--:|--:|--:|--:|---|
| North | 1,234,567 | 12,345,678.90 | 123,456 | 12.345% | It opened in the spring. |
"""


def third_try(paper, folder, *, pdf):
    """Write an inconclusive report with a warning, two earlier tries, unrounded scores and its own text."""
    frame = with_ids(rows(1, 900, digits=17)).with_columns(site=pl.int_range(pl.len()) % 3)
    config = {
        "model": {"name": "m", "version": "1", "intended_use": "Reject defective panels. " * 8},
        "data": {"id": "id", "scale": "probability", "groups": ["site"]},
        "policy": {"threshold": 0.5},
        "costs": {"false_negative": 4},
        "gate": ["recall>=0.86", "precision>=0.5", "npv>=0.8", "flag_rate<=0.6"],
        "report": {"paper": paper, "section": [{"title": "Findings", "text": OWN_TEXT}]},
    }
    for size in (300, 400, 900):
        result = signoff.evaluate(frame[:size], config, ledger=folder.with_suffix(".jsonl"))
    assert (result.verdict, len(result.basis.history.attempts)) == ("inconclusive", 2) and result.warnings
    return result.write(folder, pdf=pdf)


@pytest.fixture(scope="module")
def site(tmp_path_factory, fabric):
    """A folder with a page of each kind. Of the seven targets, "fraud" alone is breached in service."""
    home = tmp_path_factory.mktemp("site")
    with contextlib.chdir(home):
        third_try("Letter", home / "third-try", pdf=True)
        for name in ("tickets", "loans"):
            signoff.evaluate(config=EXAMPLES / name / "signoff.toml").write(name, pdf=False)
        targets = [
            {"name": name, "score": "worn" if "fraud" in name else "score", "label": "label"}
            for name in TARGETS
        ]
        config = {"policy": {"threshold": 0.5}, "gate": ["recall>=0.7"], "target": targets}
        signoff.evaluate(rows(2, digits=9).with_columns(worn="score"), config).write("targets")
        service = months(*[2.5] * 12, size=400, year=2026).with_columns(worn=pl.col("score") ** 3)
        signoff.check(service, policy="targets", time="day").write("targets-check")
        config = {
            "model": {"name": "lone", "version": "1"},
            "policy": {"threshold": 0.5},
            "gate": ["recall>=0.7"],
        }
        signoff.evaluate(rows(2, digits=9), config).write("lone", pdf=False)
        signoff.check(service, policy="lone", time="day").write("check", pdf=False)
        assert {run(["archive", folder]) for folder in ("targets", "targets-check", "lone", "check")} == {0}
    (home / "fabric").symlink_to(fabric)
    return home


@pytest.fixture
def page(browser):
    with browser.new_context(offline=True) as context:
        yield context.new_page()


def address(site, name):
    return (site / name / ("index.html" if name == "archive" else "report.html")).as_uri()


@pytest.mark.parametrize(
    "name", ["fabric", "third-try", "tickets", "loans", "targets", "targets-check", "check", "archive"]
)
def test_no_text_is_cut_and_each_cell_is_under_its_heading(site, page, name):
    page.goto(address(site, name))
    found = {}
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 800})
        found[width] = page.evaluate(FAULTS)[:5]
    assert found == {width: [] for width in WIDTHS}


@pytest.mark.parametrize(
    ("style", "fault"),
    [
        (".table table { table-layout: fixed !important } th.r { width: 2rem !important }", "is cut"),
        (".listing td:nth-child(6) { order: 1 }", "is not under"),
        (".prose td { max-width: 2rem !important; overflow-wrap: anywhere }", "is split"),
        ("td:last-child { display: none }", "is hidden"),
    ],
)
def test_the_search_for_faults_finds_each_kind(site, page, style, fault):
    page.set_viewport_size({"width": 800 if fault == "is cut" else 390, "height": 800})
    page.goto(address(site, "third-try"))
    page.add_style_tag(content=style)
    assert any(fault in found for found in page.evaluate(FAULTS))


@pytest.mark.parametrize("width", [390, 800, 1440])
def test_a_long_tables_headings_stay_in_view(site, page, width):
    page.set_viewport_size({"width": width, "height": 500})
    page.goto(address(site, "third-try"))
    page.locator("#thresholds tbody tr:visible").nth(40).scroll_into_view_if_needed()
    box = page.locator("#thresholds th:visible", has_text="Recall").bounding_box()
    at = [box["x"] + box["width"] / 2, box["y"] + box["height"] / 2]
    assert page.evaluate("([x, y]) => document.elementFromPoint(x, y)?.innerText", at) == "Recall"


def test_on_screen_page_1_names_the_own_sections_and_their_links_work(site, page):
    page.goto(address(site, "third-try"))
    for words, reached in (("Findings", "Findings"), ("the sites", "The sites"), ("the limits", "Limits")):
        page.click(f"main a:has-text('{words}')")
        assert reached in page.inner_text(":target")[:20]
    assert page.get_attribute("text=the audit", "href") == "https://example.org/a"
    assert "example.org" not in page.inner_text("#own-1")
    for pages in (pdf_pages(io.BytesIO(page.pdf())), pdf_pages(site / "third-try" / "report.pdf")):
        assert "the audit (https://example.org/a)" in pages[1]


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_the_signatures_stay_with_the_verdict_the_warnings_and_the_earlier_tries(site, page, paper, tmp_path):
    folder = (
        site / "third-try"
        if paper == "Letter"
        else third_try(paper, tmp_path / "out", pdf=True)["report.pdf"].parent
    )
    page.goto((folder / "report.html").as_uri())
    printed = io.BytesIO(page.pdf(prefer_css_page_size=True))
    for first, *rest in (pdf_pages(folder / "report.pdf"), pdf_pages(printed)):
        assert all(
            text in first
            for text in ("at try 3", "Next:", "far from true probabilities", "on 400 cases", "Approver")
        )
        assert "Findings" in rest[0][:80] and not any("Name, signature" in text for text in rest)
    assert page.evaluate(FAULTS) == [] and page.is_hidden(".signing")  # the screen is as it was


def test_without_scripts_a_printed_signature_is_still_beside_the_verdicts_name(site, browser):
    with browser.new_context(offline=True, java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(address(site, "third-try"))
        [signed] = [text for text in pdf_pages(io.BytesIO(page.pdf(format="Letter"))) if "Approver" in text]
    assert "The verdict, “inconclusive”, is evidence" in signed


def test_page_1_tells_many_long_names_apart(site):
    for folder in ("targets", "targets-check"):
        first = pdf_pages(site / folder / "report.pdf")[0]
        assert all(f"…{topic}…" in first for topic in TOPICS)
    assert f"“{TARGETS[1]}”" in first


@pytest.mark.parametrize(
    "names", [["a", "b"], ["x" * 40], ["long name " * 4, "long name " * 5], ["y" * 30 + "1", "y" * 30 + "2"]]
)
def test_names_that_cannot_lose_whole_words_stay_whole(names):
    assert list(told_apart(names).values()) == names


def test_a_check_of_many_targets_prints_a_page_only_for_those_that_missed_a_limit(site, page):
    pages = pdf_pages(site / "targets-check" / "report.pdf")
    assert len(pages) == 2 and [name for name in TARGETS if name in pages[1]] == [TARGETS[1]]
    page.goto(address(site, "targets-check"))
    for links in (page.locator("nav a:not(.home)"), page.locator(".grid a")):
        reached = [page.inner_text(f"{link.get_attribute('href')} h2") for link in links.all()]
        assert sorted(reached) == TARGETS
