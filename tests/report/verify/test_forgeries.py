"""Edits of evidence and claims, with every hash mended. Each must be caught without the data."""

import json
import shutil

import polars as pl
import pytest
from support.projects import COSTS, RECALL, Project, fixed, gate, rows, sized, with_ids
from support.records import forge, removing, setting
from support.service import months

import signoff
from signoff.report.verify import registry

DATA = {
    "plain": 'id = "id"\ngroups = ["g"]\n',
    "clustered": 'cluster = "c"\n[baseline]\nscore = "w"\nthreshold = 2\n',
    "weighted": 'weight = "w"\namount = "eur"\n',
    "capped": 'weight = "w"\nmax_weight = 10\namount = "eur"\nmax_amount = 20\n',
    "by-class": "prevalence = 0.05\n",
}
SPLITS = '[data]\nvalidation = "validation.csv"\ntest = "test.csv"\n'
TARGETS = "".join(f'[[target]]\nname = "{name}"\nscore = "score"\nlabel = "label"\n' for name in "ab")
SETTINGS = {name: SPLITS + keys + COSTS + RECALL for name, keys in DATA.items()} | {
    "weighted": SPLITS + DATA["weighted"] + COSTS,  # with no cap, it can have no gate
    "overlap": SPLITS.replace("test.csv", "overlapping.csv") + 'id = "id"\n' + COSTS,  # a gate would stop it
    "certified": '[data]\nfile = "test.csv"\n' + COSTS + RECALL,
    "fixed": SPLITS + COSTS + fixed(0.5) + RECALL,
    "targets": SPLITS + COSTS + RECALL + TARGETS + gate("precision", "min", 0.999, "target.gate"),
}


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    """A folder with a record for each of the settings, a check and a part."""
    home = tmp_path_factory.mktemp("honest")
    frames = {
        name: sized(with_ids(rows(seed), first)).with_columns(g=pl.col("id") % 2, c=pl.col("id") // 3)
        for seed, (name, first) in enumerate({"validation": 0, "test": 600, "overlapping": 590}.items())
    }
    project = Project(home, None).data(**frames, service=months(2.5, 0.2))
    for name, text in SETTINGS.items():
        project.configure(text)
        signoff.evaluate(config=home / "signoff.toml", ledger=False).write(home / name, pdf=False)
    signoff.load(home / "targets").targets["b"].write(home / "part", pdf=False)
    project.configure(SETTINGS["fixed"])
    check = signoff.check(home / "service.csv", home / "signoff.toml", policy=home / "fixed", time="day")
    assert [period.status for period in check.periods] == ["holds", "breached"]
    check.write(home / "check", pdf=False)
    return home


def hidden_breach(**more):
    return [
        setting(f"periods.1.gates.0.{key}", value)
        for key, value in ({"status": "open", "result": "inconclusive", "at_best": None} | more).items()
    ]


@pytest.mark.parametrize("name", [*SETTINGS, "check", "part"])
def test_an_honest_record_verifies(honest, project, name):
    forge(shutil.copytree(honest / name, project.path / "out"), lambda fields: None)
    assert project.run("verify", "out").err == ""


@pytest.mark.parametrize(
    ("name", "edits", "said"),
    [
        ("plain", [setting("gates.0.estimate.delta", 0.4)], "but the settings allow"),
        ("plain", [setting("gates.0.estimate.formula", "luck/1")], "does not know"),
        ("plain", [setting("gates.0.limit.value", 0.1)], "gates are not those of the settings"),
        ("plain", [removing("gates.0")], "gates are not those of the settings"),
        ("plain", [removing("groups.g")], "groups.g is missing"),
        ("plain", [setting("groups.g", {})], "groups.g does not add up"),
        ("clustered", [setting("design", "independent")], "design is 'independent'"),
        ("clustered", [setting("outcome.clusters", None)], "lacks its clusters"),
        ("clustered", [setting("measures.recall.standing", "guaranteed")], "should be 'approximate'"),
        ("clustered", [setting("measures.recall.largest_unit", 1)], "largest_unit is 1"),
        ("clustered", [setting("comparison.joint_clusters", None)], "lacks its clusters"),
        (
            "clustered",
            [setting("comparison.cost.formula", "gaffke/0"), setting("comparison.cost.upper", -9.0)],
            "comparison.cost.upper",
        ),
        ("weighted", [setting("design", "independent")], "design is 'independent'"),
        ("weighted", [setting("outcome.sizes", None)], "lacks its sizes"),
        ("weighted", [setting("outcome.sizes.scale.only_seen", ["amount"])], "cap on weights"),
        ("weighted", [setting("outcome.sizes.scale.only_seen", ["weight"])], "cap on amounts"),
        ("capped", [setting("outcome.sizes.scale.largest_amount", 900.0)], "cap on amounts"),
        ("capped", [setting("outcome.sizes.capped", None)], "lacks what the cap does"),
        ("capped", [setting("outcome.sizes.capped.largest.4", 1)], "do not add up"),
        ("capped", [setting("outcome.sizes.scale.heaviest", [[9, 9]])], "cap on weights"),
        ("capped", [setting("outcome.sizes.heaviest.0", 9)], "do not go with their cap"),
        ("by-class", [setting("design", "independent")], "design is 'independent'"),
        ("by-class", [setting("outcome.sizes", None)], "lacks its sizes"),
        (
            "overlap",
            [setting("measures.recall.standing", "guaranteed")],
            "an assumption of its bounds is false",
        ),
        ("overlap", [removing("assumptions.0"), setting("evidence", "held-out")], "had been seen"),
        (
            "overlap",
            [removing("assumptions.0"), setting("measures.recall.standing", "guaranteed")],
            "assumptions lack",
        ),
        ("certified", [setting("gates.0.certificate", None)], "no bound that holds clears its limit"),
        (
            "certified",
            [setting("basis.origin", "fixed"), setting("evidence", "prespecified")],
            "basis.origin",
        ),
        (
            "certified",
            [setting("basis.origin", "validation"), setting("evidence", "held-out")],
            "basis.origin",
        ),
        (
            "certified",
            [setting("gates.0.limit.value", 0.99), setting("settings.gate.0.min", 0.99)],
            "does not certify",
        ),
        ("targets", [setting("verdict", "pass")], "verdict is 'pass'"),
        ("targets", [removing("targets.b"), setting("verdict", "pass")], "targets are not those"),
        ("part", [setting("part_of.verdict", "pass")], "part_of does not go"),
        ("check", [setting("breach_delta", 0.04)], "breach_delta is 0.04"),
        ("check", [setting("breach_delta", 1e-300)], "breach_delta is 1e-300"),
        ("check", [setting("status", "holds")], "status[0] is 'holds'"),
        ("check", [setting("periods.1.status", "holds")], "does not follow from the gates"),
        ("check", hidden_breach(), "its counts show a breach"),
        ("check", hidden_breach(blind=True), "blind does not go"),
        ("check", [setting("periods.1.samples", None)], "lacks its samples"),
        (
            "check",
            [setting("periods.1.gates", []), setting("periods.1.status", "open")],
            "gates are not those",
        ),
        ("check", [setting("periods.1.labelled", 0)], "labelled is 0"),
    ],
)
def test_a_forgery_is_named(honest, project, name, edits, said):
    forge(
        shutil.copytree(honest / name, project.path / "out"), lambda fields: [edit(fields) for edit in edits]
    )
    ran = project.run("verify", "out")
    assert ran.status == 1
    assert said in " ".join(ran.err.split())


def test_a_looser_bound_is_allowed(honest, project):
    forge(shutil.copytree(honest / "plain", project.path / "out"), setting("measures.recall.lower", 0.01))
    assert project.run("verify", "out").status == 0


def test_a_claim_on_a_withdrawn_method_is_reported_with_the_reason(honest, project, monkeypatch):
    formula = json.loads((honest / "plain/result.json").read_text("utf-8"))["gates"][0]["estimate"]["formula"]
    monkeypatch.setitem(registry.METHODS, formula, registry.Method(lambda drawn: drawn, "it is too narrow"))
    ran = project.run("verify", honest / "plain")
    assert (ran.status, "withdrawn: it is too narrow" in " ".join(ran.err.split())) == (1, True)
