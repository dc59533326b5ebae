import errno
import json
import os
import shutil
import sys

import polars as pl
import pytest
from support.projects import (
    COMMAND,
    ONE_FILE,
    TWO_FILES,
    gate,
    rows,
    snapshot,
    with_ids,
)
from support.records import forge, reseal, setting

import signoff

SPLITS = ("validation", "test")
GROUPED = (
    TWO_FILES
    + 'groups = ["g"]\ncluster = "c"\n'
    + gate("recall", "min", 0.85)
    + gate("npv", "min", 0.5)
    + 'by = "g"\n'
)


@pytest.mark.parametrize("in_the_pdf", [False, True])
def test_one_changed_byte_in_any_archived_file_is_reported_by_name(fabric, reported, in_the_pdf):
    reported.run("archive", fabric if in_the_pdf else "out")  # a PDF is slow to verify
    files = list((reported.path / "archive").glob("*/*/1/*.pdf" if in_the_pdf else "*/*/1/*"))
    assert len(files) == (1 if in_the_pdf else 7)
    for path in files:
        whole = path.read_bytes()
        path.chmod(0o644)
        places = [len(whole) // 2, len(whole) - 1, max(whole.find(b'"format": 1') + 10, 0)]
        for place in places:
            path.write_bytes(whole[:place] + bytes([whole[place] ^ 3]) + whole[place + 1 :])
            ran = reported.run("verify", "archive")
            assert (ran.status, f"{path.name}: has changed" in ran.err) == (1, True), (path.name, place)
        path.write_bytes(whole)
    assert reported.run("verify", "archive").status == 0


def test_missing_added_and_misfiled_are_reported(reported):
    for seed in (3, 4, 5):
        reported.data(test=rows(seed)).report()
        reported.run("archive", "out")
    home = reported.path / "archive/m/1"
    shutil.copytree(home / "1", home.with_name("2") / "1")
    (home / "1/policy.json").unlink()
    (home / "3/extra.txt").write_text("")
    shutil.rmtree(home / "2")
    said = reported.run("verify", "archive").err
    assert all(
        text in said
        for text in ("policy.json: is missing", "extra.txt: was added", "revision 2", "filed elsewhere")
    )


@pytest.mark.parametrize(
    ("place", "value", "named"),
    [
        (None, None, None),
        ("verdict", "fail", "verdict"),
        ("evidence", "certified", "evidence"),
        ("gates.0.result", "fail", "gates[0].result"),
        ("measures.recall.lower", 0.99, "measures.recall.lower"),
        ("outcome.fn", 0, "outcome.fn"),
        ("policy.threshold", 0.2, "outcome.cells"),
        ("optimum.total_cost", 1.0, "optimum.total_cost"),
        ("ranking.roc_auc.value", 0.999, "ranking.roc_auc.value"),
        ("groups.g.0.measures.npv.lower", 0.999, "groups.g.0.measures.npv.lower"),
        ("groups.g.0.outcome.cells.4", 0, "groups.g.0"),
        ("outcome.clusters.0.6", 500, "outcome: its clusters"),
        ("outcome.cells", [], "outcome.cells"),
    ],
)
def test_an_edited_result_is_caught_although_its_hashes_were_updated(project, place, value, named):
    def clustered(seed):
        return rows(seed).with_columns(
            g=pl.int_range(pl.len()) % 2, c=pl.int_range(pl.len()) // 3 + 1000 * seed
        )

    folder = project.data(validation=clustered(1), test=clustered(2)).report(GROUPED).folder

    forge(folder, setting(place, value) if place else lambda fields: None)
    ran = project.run("verify", "out")
    assert ran.status == (1 if place else 0)
    assert not place or f"result.json: {named}" in ran.err


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("optimum.ties", 99),
        ("assumptions.0.status", "excused"),
        ("warnings", [{"code": "miscalibrated", "values": {}, "message": ""}]),
        ("choice.selection.tier", "certified"),
        ("comparison.mcnemar.p", 1e-9),
        ("ranking.roc_auc.lower", 0.5),
    ],
)
def test_edited_commentary_is_caught_only_against_the_data(project, place, value):
    frames = {
        name: rows(seed).with_columns(old=rows(seed, gap=1)["score"]) for seed, name in enumerate(SPLITS)
    }
    ran = project.data(**frames).report(
        TWO_FILES + gate("recall", "min", 0.7) + '[baseline]\nscore = "old"\n'
    )
    forge(ran.folder, setting(place, value))
    assert project.run("verify", "out").status == 0
    said = project.run("verify", "out", "--recompute", "signoff.toml").err
    assert f"against the data: {place}" in said.replace("[", ".").replace("]", "")


@pytest.mark.parametrize(
    ("name", "old", "new", "said"),
    [
        ("policy.json", '"direction": "higher"', '"direction": "lower"', "policy.json: direction"),
        ("thresholds.csv", "\n,0,0,", "\n,0,1,", "thresholds.csv: its counts"),
        ("thresholds.csv", ",1.0,", ",0.9,", "thresholds.csv: a column"),
    ],
)
def test_an_edited_policy_or_table_is_caught_although_its_hash_was_updated(reported, name, old, new, said):
    path = reported.path / "out" / name
    path.write_text(path.read_text().replace(old, new, 1))
    reseal(path.parent)
    assert said in reported.run("verify", "out").err


def test_recompute_starts_from_the_data_and_leaves_the_ledger_alone(reported):
    ledger = (reported.path / "signoff-ledger.jsonl").read_bytes()
    reported.data(test=rows(2).reverse())
    assert reported.run("verify", "out", "--recompute", "signoff.toml").status == 0
    reported.data(test=rows(2)[1:])
    ran = reported.run("verify", "out", "--recompute", "signoff.toml")
    assert (ran.status, "counts.rows is 600, but should be 599" in ran.err) == (1, True)
    assert (reported.path / "signoff-ledger.jsonl").read_bytes() == ledger


def test_a_lone_pdf_verifies_loads_and_says_what_was_not_checked(fabric, project):
    shutil.copy(fabric / "report.pdf", "approval.pdf")
    ran = project.run("verify", "approval.pdf")
    assert (ran.status, "Only a signature shows" in ran.out, "the cost-optimal point" in ran.out) == (
        0,
        True,
        True,
    )
    signoff.load("approval.pdf").write("again")
    assert snapshot(project.path / "again") == snapshot(fabric)


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (lambda r: r["measures"]["recall"].update(lower=r["measures"]["recall"]["lower"] + 1e-6), "measures"),
        (lambda r: r["prevalence"][0]["precision"].update(lower=0.99), "prevalence"),
        (lambda r: r["groups"]["g"].pop("1"), "groups.g does not add up"),
    ],
)
def test_more_edits_are_caught(project, edit, named):
    def clustered(seed):
        return rows(seed).with_columns(
            g=pl.int_range(pl.len()) % 2, c=pl.int_range(pl.len()) // 3 + 1000 * seed
        )

    project.data(validation=clustered(1), test=clustered(2))
    forge(project.report(GROUPED + "[sensitivity]\nprevalence = [0.1, 0.5]\n").folder, edit)
    assert f"result.json: {named}" in project.run("verify", "out").err


def test_recompute_finds_an_overlap_that_the_result_denies(project):
    project.data(validation=with_ids(rows(1)), test=with_ids(rows(2), 600)).report(TWO_FILES + 'id = "id"\n')
    ran = project.data(test=with_ids(rows(2), 590)).run("verify", "out", "--recompute", "signoff.toml")
    assert (ran.status, "basis.overlap.ids" in ran.err) == (1, True)


def test_verify_finds_the_default_folder(reported):
    reported.run("report", "--no-pdf")
    assert [reported.run("verify", *path).out.split()[0] for path in ([], ["."])] == ["Verified"] * 2


def test_a_folder_that_holds_only_a_manifest_is_not_verified(reported):
    for path in (reported.path / "out").iterdir():
        if path.name != "manifest.json":
            path.unlink()
    reseal(reported.path / "out")
    ran = reported.run("verify", "out")
    assert (ran.status, "result.json: is missing" in ran.err) == (1, True)


def test_a_table_that_is_gone_hides_no_edit_of_the_policy(reported):
    folder = reported.path / "out"
    (folder / "thresholds-validation.csv").unlink()
    policy = json.loads((folder / "policy.json").read_text())
    policy["examples"][0]["action"] = "clear"
    (folder / "policy.json").write_text(json.dumps(policy | {"verdict": "fail", "operator": "<="}))
    reseal(folder)
    said = reported.run("verify", "out").err
    for text in (
        "thresholds-validation.csv: is missing",
        "json: verdict",
        "json: operator",
        "examples[0].action",
    ):
        assert text in said


def test_it_says_that_the_text_of_the_page_is_not_checked(reported):
    assert "Not checked The text of report.html" in reported.run("verify", "out").out


@pytest.mark.parametrize(
    ("place", "value", "named"),
    [
        ("comparison.cost.upper", -9.0, "comparison.cost.upper"),
        ("comparison.baseline.measures.recall.value", 0.1, "comparison.baseline.measures.recall.value"),
        ("comparison.joint.0.0", 0, "comparison"),
    ],
)
def test_the_baseline_is_worked_out_again_without_the_data(project, place, value, named):
    project.data(scores=rows(1).with_columns(old=rows(1, gap=1)["score"]))
    forge(project.report(ONE_FILE + '[baseline]\nscore = "old"\n').folder, setting(place, value))
    assert f"result.json: {named}" in project.run("verify", "out").err


def test_recompute_draws_no_random_number(project, monkeypatch):
    project.data(scores=rows(1).with_columns(old=rows(1, gap=1)["score"]))
    assert project.report(ONE_FILE + '[baseline]\nscore = "old"\n').result["comparison"]["average_precision"][
        "lower"
    ]
    monkeypatch.delattr("numpy.random.default_rng")
    assert project.run("verify", "out", "--recompute", "signoff.toml").status == 0


@pytest.mark.parametrize("command", ["verify", "history"])
@pytest.mark.parametrize("closed", ["archive", "archive/m", "archive/m/2"])
def test_a_folder_that_cannot_be_read_is_named(reported, monkeypatch, command, closed):
    reported.run("archive", "out")
    shutil.copytree("archive/m/1", "archive/m/2")
    iterdir = type(reported.path).iterdir

    def refusing(path):  # permissions do not hold back root
        if path.as_posix() == closed:
            raise PermissionError(errno.EACCES, "Permission denied", closed)
        return iterdir(path)

    monkeypatch.setattr(type(reported.path), "iterdir", refusing)
    ran = reported.run(command, "archive")
    assert (ran.status, f"{closed}: Permission denied" in ran.err) == (2, True)


def test_memory_does_not_grow_with_the_archive(fabric, project):
    project.run("archive", fabric)
    first = next(project.path.glob("archive/*/*/1"))

    def peak(revisions):
        for number in range(2, revisions + 1):
            shutil.copytree(
                first, first.with_name(str(number)), dirs_exist_ok=True, copy_function=shutil.copyfile
            )
        _, status, usage = os.wait4(os.posix_spawn(COMMAND, [COMMAND, "verify", "archive"], os.environ), 0)
        assert status == 0
        return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)

    few = peak(2)
    assert peak(10) - few < 8 * 3_000_000  # it was 7 MB a revision
