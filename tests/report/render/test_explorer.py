"""The explorer against the verdict, in Chromium and in Firefox: both count the same rows in the same way."""

from contextlib import contextmanager

import numpy as np
import polars as pl
import pytest
from support.firefox import firefox
from support.projects import needs, rows, sized

import signoff
from signoff.report.render import explorer, numbers
from signoff.report.render.markup import environment

pytestmark = pytest.mark.xdist_group("browser")

FLAG, CLEAR = "#flag-edge [type=text]", "#clear-edge [type=text]"
SEGMENTS, CLASSES = ["east", "north", "west"], ["a", "b", "c"]
BESIDE = environment().filters["beside"]


class Page:
    """An open report. `run` takes the source of a function, and its one argument."""

    def __init__(self, run):
        self.run = run

    def texts(self, selector):
        return self.run("(s) => [...document.querySelectorAll(s)].map((e) => e.textContent.trim())", selector)

    def text(self, selector):
        (found,) = self.texts(selector)
        return " ".join(found.split())

    def value(self, selector):
        return self.run("(s) => document.querySelector(s).value", selector)

    def click(self, selector):
        self.run("(s) => document.querySelector(s).click()", selector)

    def enter(self, selector, value):
        self.run(
            """([s, value]) => {
              const control = Object.assign(document.querySelector(s), { value });
              for (const name of ["input", "change"]) control.dispatchEvent(new Event(name));
            }""",
            [selector, str(value)],
        )

    def figures(self, root="#explorer"):
        named = "(e) => [e.dataset.measure ?? e.classList[1], e.firstChild.textContent]"
        selector = f"{root} [data-measure], {root} [class*=cell-]"
        return dict(self.run(f"(s) => [...document.querySelectorAll(s)].map({named})", selector))


@contextmanager
def in_chromium(request):
    with request.getfixturevalue("browser").new_context(offline=True) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        yield page.goto, lambda selector: page.wait_for_selector(selector, state="attached"), page.evaluate
    assert faults == []


@contextmanager
def in_firefox(request):
    profile = request.getfixturevalue("tmp_path_factory").mktemp("firefox") / "profile"
    with firefox(needs("firefox-esr"), profile) as browser:
        yield (
            lambda url: browser.send("Navigate", url=url),
            lambda selector: browser.send("FindElement", using="css selector", value=selector),
            lambda source, argument: browser.send(
                "ExecuteScript", script=f"return ({source})(arguments[0])", args=[argument], sandbox=None
            ),
        )


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """Write each report once, for both browsers."""
    urls = {}

    def url_of(result):
        if result.digest not in urls:
            files = result.write(tmp_path_factory.mktemp("report"), pdf=False)
            urls[result.digest] = files["report.html"].as_uri()
        return urls[result.digest]

    return url_of


@pytest.fixture(scope="module", params=[in_chromium, in_firefox], ids=["chromium", "firefox"])
def show(request, written):
    with request.param(request) as (go_to, wait_for, run):

        def open_report(result, opened=None):
            go_to("about:blank")
            go_to(written(result))
            page = Page(run)
            if opened:
                page.click(opened)
            wait_for(".explorer:not([hidden])")
            return page

        yield open_report


def drafted(frame, config):
    """A draft judges the rows that the explorer has, and no screen stops it."""
    return signoff.evaluate({"validation": frame, "test": frame.head(300)}, config, draft=True)


def random_rows(rng, size=700):
    """Synthetic rows with every column that a report below may use."""
    frame = sized(rows(rng.integers(2**32), size, digits=int(rng.choice([2, 9]))), rng.integers(2**32))
    chances = rng.dirichlet(np.ones(3), size)
    truths = [rng.choice(CLASSES, p=each) for each in chances]
    return frame.with_columns(
        region=pl.Series(rng.choice([*SEGMENTS, "tiny"], size, p=[0.33, 0.33, 0.32, 0.02])),
        rule=pl.Series(rng.choice(["flag", "clear", ""], size, p=[0.08, 0.08, 0.84])).replace("", None),
        truth=pl.Series(truths),
        **{f"p_{name}": chances[:, at] for at, name in enumerate(CLASSES)},
    )


def random_report(features, seed):
    """Return rows, and a configuration with these features."""
    rng = np.random.default_rng(seed)
    frame, data, config = random_rows(rng), {}, {"costs": {"false_negative": int(rng.integers(2, 6))}}
    gates = ["flag_rate<=0.4", "precision>=0.6", "miss_rate<=0.2", "f1>=0.6", "cost<=0.5"]
    if "band" in features:
        config["costs"]["abstain"] = 0.3
        config["review"] = {"recall": 0.8}
        gates.append("coverage>=0.7")
    if "selective" in features:
        data |= {"task": "selective", "correct": "label"}
        config, gates = {"costs": {"abstain": 0.6}}, ["coverage>=0.3", "risk<=0.3", "accuracy>=0.2"]
    if "classes" in features:
        data |= {"task": "multiclass", "label": "truth", "probabilities": {c: f"p_{c}" for c in CLASSES}}
        config = {"costs": {"abstain": 0.55, "confusion": {"a": {"b": 3, "c": 0.5}}}}
        gates = ["coverage>=0.3", "accuracy>=0.3", "cost<=0.6"]
    if "weights" in features:
        data |= {"weight": "w", "max_weight": 5}
    if "prevalence" in features:
        data["prevalence"] = 0.1
    if "amounts" in features:
        data |= {"amount": "eur", "max_amount": 200}
        config["costs"] |= {"false_negative": {"each": 1, "per_amount": 0.1}, "unit": "EUR"}
        gates += ["recall>=0.7 by amount", "flag_rate<=0.5 by amount"]
    if "rules" in features:
        data["action"] = "rule"
    if "segments" in features:
        config["policy"] = {"by": "region"}
    for missing in {"drop", "random"} & set(features):
        # With "drop" the labels may be missing where the scores are low.
        is_blank = (rng.random(len(frame)) < 0.12) & (
            (frame["score"] < 0.5).to_numpy() | (missing == "random")
        )
        label = data.get("label", "label")
        frame = frame.with_columns(pl.when(pl.Series(~is_blank)).then(label).alias(label))
        data["missing"] = missing
    return frame, config | {"data": data | {"cluster": False}, "gate": gates}


def stated(policy, by):
    """Return the configuration's table for some edges, which are by segment or under None."""
    names = ("threshold", "abstain_from")
    if not by:
        return dict(zip(names, policy[None], strict=False))
    of_value = {value: policy.get(value, policy[None]) for value in (*SEGMENTS, "tiny")}
    tables = ({value: edges[at] for value, edges in of_value.items()} for at in range(len(policy[None])))
    return {"by": by} | dict(zip(names, tables, strict=False))


def assert_agrees(page, result, root="#explorer"):
    """Every count, measure and limit on the page is that of the verdict."""
    limits, unit = result.settings.gates, result.settings.costs.unit

    def worded(name, value):
        return BESIDE(value, name, limits) + (f"\xa0{unit}" if unit and name == "cost" else "")

    expected = {f"cell-{cell}": numbers.count(cases) for cell, cases in enumerate(result.outcome.cells)}
    expected |= {name: worded(name, estimate.value) for name, estimate in result.measures.items()}
    shown = page.figures(root)
    shown.pop("total_cost", None)
    assert len(shown) >= 8 and shown == {name: expected[name] for name in shown}
    cells = page.texts(f"{root} .explored-limits td.r")
    assert cells[::2] == [worded(gate.measure, gate.estimate.value) for gate in result.gates]
    assert [text.startswith("✕") for text in cells[1::2]] == [gate.is_missed for gate in result.gates]


REPORTS = [
    "drop",
    "random band",
    "weights amounts drop",
    "prevalence amounts random",
    "selective weights random",
    "rules drop",
    "segments band weights",
    "rules segments amounts random",
    "rules segments prevalence",
    "classes",
    "classes weights drop",
]


@pytest.mark.parametrize("features", REPORTS)
def test_each_setting_has_the_figures_that_a_verdict_on_it_would(show, features):
    seed = REPORTS.index(features)
    frame, config = random_report(features.split(), seed)
    draft, rng = drafted(frame, config), np.random.default_rng(seed)
    page, by = show(draft), draft.policy.by
    assert_agrees(page, draft)
    parts = [*(draft.policy.groups or ()), None]
    policy = {value: draft.policy.of(value).edges for value in parts}
    assert len(page.texts("#segment option")) == (len(parts) if by else 0)
    for at in rng.permutation(len(parts))[:2]:
        edges = sorted(rng.uniform(0.35, 0.7, len(policy[None])).tolist(), reverse=True)
        if by:
            page.enter("#segment", page.texts("#segment option")[at])
        for control, edge in [*zip((FLAG, CLEAR), edges, strict=False)] * 2:
            page.enter(control, edge)
        policy[parts[at]] = edges
        assert_agrees(page, drafted(frame, config | {"policy": stated(policy, by)}))
    assert page.text("#state").startswith("This is not")
    page.click("#reset")
    assert_agrees(page, draft)


def test_a_gate_on_the_segments_themselves_is_worked_out(show):
    frame, config = random_report(["rules", "segments", "weights", "drop"], 21)
    frame = frame.filter(pl.col("region") != "tiny")
    config["gate"] = [
        "recall>=0.7 by region",
        {"measure": "flag_rate", "by": "region", "max": 0.5, "except": ["north"]},
        "flag_rate<=0.1 between region",
        {"measure": "precision", "between": "region", "ratio": True, "min": 0.8},
    ]
    policy = {"by": "region", "threshold": dict.fromkeys(SEGMENTS, 0.5)}
    page = show(drafted(frame, config | {"policy": policy}))
    for value, edge in (("north", 0.3), ("west", 0.75)):
        page.enter("#segment", f"“{value}”")
        page.enter(FLAG, edge)
        policy["threshold"][value] = edge
        gates = drafted(frame, config | {"policy": policy}).gates
        recalls, rates = ([gate.estimate.value for gate in some] for some in (gates[:3], gates[3:5]))
        gap, ratio = (gate.estimate.value for gate in gates[5:])
        expected = [numbers.percent(min(recalls)), numbers.percent(max(rates))]
        assert page.texts(".explored-limits td.r")[::2] == [
            *expected,
            numbers.points(gap),
            numbers.amount(ratio),
        ]


def test_one_of_several_targets_counts_its_own_unlabelled_rows(show):
    frame, config = random_report(["drop", "rules"], 20)
    frame = frame.with_columns(other=pl.col("p_a"), is_a=(pl.col("truth") == "a").cast(int))
    targets = [
        {"name": "x", "score": "score", "label": "label"},
        {"name": "y", "score": "other", "label": "is_a"},
    ]
    result = drafted(frame, config | {"target": targets, "policy": {"threshold": 0.5}})
    for number in (1, 2):
        page = show(result, f"#explore-{number} summary")
        assert_agrees(page, result.targets[page.text(f"#target-{number} h2 bdi")], f"#explorer-{number}")


def test_what_page_1_calls_unknown_is_unknown_here(show):
    frame = rows(1, 2000).with_columns(label=pl.when(pl.col("score") >= 0.7).then("label"))
    config = {"data": {"missing": "drop"}, "costs": {"false_negative": 2}, "policy": {"threshold": 0.7}}
    page = show(drafted(frame, config | {"gate": ["flag_rate<=0.1", "recall>=0.5"]}))
    shown, flagged = page.figures(), numbers.percent((frame["score"] >= 0.7).mean())
    assert {shown[name] for name in ("recall", "cost", "total_cost", "specificity")} == {"unknown"}
    assert page.texts(".explored-limits td.r") == [flagged, "✕ Misses the limit", "–", "Unknown"]
    assert page.texts("#ratio, .marked") == []


def test_it_finds_the_widest_coverage_within_a_risk(show):
    # The risk passes 10% early, and comes back under it.
    right = [1] * 8 + [0] * 2 + [1] * 30 + [0] * 2 + [1] * 3 + [0] * 15
    frame = pl.DataFrame({"score": np.linspace(0.99, 0.4, len(right)), "label": right})
    config = {"data": {"task": "selective", "correct": "label"}, "costs": {"abstain": 0.01}}
    page = show(signoff.evaluate(frame, config | {"gate": ["risk<=0.1"]}, draft=True))
    risks = np.cumsum(1 - np.array(right)) / np.arange(1, len(right) + 1)
    assert page.value("#widest input") == "10"
    for percent in (10, 5, 25, 0):
        page.enter("#widest input", percent)
        page.click("#widest button")
        widest = np.flatnonzero(risks <= percent / 100).max() + 1
        assert page.figures()["coverage"] == numbers.percent(widest / len(right))
        assert len(page.value(FLAG)) <= 6


def test_a_setting_off_the_chart_is_marked_so(show):
    page = show(signoff.evaluate(rows(1, 3000, gap=5), {"costs": {"false_negative": 40}}))
    remark = ".marked[data-axes^=position] + .remark"
    assert (page.text(remark), page.texts(".marked i.off")) == ("", [])
    page.enter(FLAG, 0.99)
    assert "off the chart’s scale" in page.text(remark)
    assert page.texts(".marked i.off:not([hidden])") == ["▲"]


@pytest.mark.parametrize(
    "costs",
    [
        {"true_positive": -5, "false_negative": 0},
        {"true_positive": -5, "false_negative": 2, "abstain": 0.1},
        {"true_positive": -1, "false_negative": 9, "abstain": 0.5},
        {"true_positive": -3, "unit": "EUR"},
    ],
)
def test_the_cost_control_starts_at_the_stated_cost_or_is_absent(show, costs):
    page = show(signoff.evaluate(rows(1), {"costs": costs}))
    assert all("(1 × the stated cost" in text for text in page.texts("#price"))
    assert page.texts("#price") or "and costs" not in page.text("#explore .finding")
    if "unit" in costs:
        assert page.text("#answer").count("EUR") == 2 and "EUR" in page.text("#price")
        assert all(page.figures()[name].endswith("EUR") for name in ("cost", "total_cost"))


def test_in_a_subset_the_cheapest_has_its_own_counts(show, monkeypatch):
    monkeypatch.setattr(explorer, "EMBEDDED_UP_TO", 500)
    monkeypatch.setattr(explorer, "SUBSET", 20)
    monkeypatch.setattr(explorer, "_NEIGHBOURS", 2)
    frame = sized(rows(3, 3000, digits=12))
    config = {"data": {"amount": "eur"}, "costs": {"false_negative": {"per_amount": 0.1}}}
    page = show(signoff.evaluate(frame, config))
    assert "exact subset" in page.text("#subset")
    for step in (8, 17, 26):
        page.enter("#ratio input", step)
        page.click("#take-best")
        flagged = frame.filter(pl.col("score") >= float(page.value(FLAG)))
        assert page.value(FLAG) in page.text("#answer")
        assert page.figures()["cell-0"] == numbers.count(flagged["label"].sum())
        assert page.figures()["cell-1"] == numbers.count((1 - flagged["label"]).sum())


@pytest.mark.parametrize("features", ["drop weights", "rules segments drop"])
def test_a_subset_of_the_candidates_still_counts_every_row(show, monkeypatch, features):
    monkeypatch.setattr(explorer, "EMBEDDED_UP_TO", 100)
    monkeypatch.setattr(explorer, "SUBSET", 40)
    monkeypatch.setattr(explorer, "_NEIGHBOURS", 1)
    frame, config = random_report(features.split(), 30)
    frame = frame.with_columns(score=pl.col("score") + pl.col("p_a") / 1000)
    draft = drafted(frame, config)
    page, parts = show(draft), [*(draft.policy.groups or ()), None]
    assert "exact subset" in page.text("#subset")
    assert_agrees(page, draft)
    page.enter(FLAG, 0.3)
    policy = {value: draft.policy.of(value).edges for value in parts} | {parts[0]: [float(page.value(FLAG))]}
    assert policy[parts[0]][0] > 0.3
    assert_agrees(page, drafted(frame, config | {"policy": stated(policy, draft.policy.by)}))
