"""The archive, `verify`, `history`, `load` and the stored formats."""

import errno
import hashlib
import json
import shutil
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import polars as pl
import pytest
from support.projects import (
    COSTS,
    EXAMPLES,
    ONE_FILE,
    ROOT,
    TWO_FILES,
    gate,
    process,
    rows,
    snapshot,
    with_ids,
)

import signoff
from signoff.report.record.manifest import read_manifest
from signoff.report.study.findings import result_digest
from signoff.report.study.provenance import source_file

STORED = ROOT / "tests" / "stored" / "format-1"
GROUPED = (
    TWO_FILES
    + 'groups = ["g"]\ncluster = "c"\n'
    + gate("recall", "min", 0.85)
    + gate("npv", "min", 0.5)
    + 'by = "g"\n'
)


@pytest.fixture
def reported(project):
    project.data(validation=rows(1), test=rows(2)).report(TWO_FILES + COSTS + gate("recall", "min", 0.7))
    return project


def test_an_identical_report_is_a_no_op_and_another_is_the_next_revision(reported, monkeypatch):
    assert reported.run("archive", "out").out.split() == ["Archived", "archive/m/1/1"]
    first = snapshot(reported.path / "archive")
    written = snapshot(reported.path / "out")
    assert [name for name in written if first[f"m/1/1/{name}"] != written[name]] == ["manifest.json"]
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")
    reported.report()
    assert reported.run("archive", "out").out.startswith("Already in")
    assert snapshot(reported.path / "archive") == first
    reported.data(test=rows(3)).report()
    assert reported.run("archive", "out").out.split() == ["Archived", "archive/m/1/2"]
    assert first.items() < snapshot(reported.path / "archive").items()
    assert reported.run("verify", "archive").status == 0


def test_a_configuration_stands_for_its_default_folder(reported):
    reported.run("report", "--no-pdf")
    assert reported.run("archive", "signoff.toml", "--to", "vault").out.split() == ["Archived", "vault/m/1/1"]


def test_drafts_and_damaged_reports_are_refused(reported):
    reported.report(None, "--draft", out="draft")
    (reported.path / "out" / "policy.json").write_text("{}")
    for folder, word in (("draft", "draft"), ("out", "policy.json")):
        ran = reported.run("archive", folder)
        assert (ran.status, word in ran.err) == (2, True)
    assert not (reported.path / "archive").exists()


def test_a_full_disk_leaves_the_archive_whole(reported):
    resource = pytest.importorskip("resource")
    reported.run("archive", "out")
    before = snapshot(reported.path / "archive")
    reported.data(test=rows(3)).report()
    ran = process(
        "archive", "out", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
    )
    assert (ran.returncode, "cannot write there" in ran.stderr) == (2, True)
    assert snapshot(reported.path / "archive") == before


def test_a_disk_that_fills_as_the_revision_is_flushed_leaves_nothing(reported, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    assert "No space left" in reported.run("archive", "out").err
    assert not (reported.path / "archive").exists()


@pytest.mark.parametrize("step", ["shutil.copyfile", "os.fsync"])
def test_a_kill_leaves_the_archive_whole_and_the_next_run_tidies_up(reported, step):
    reported.run("archive", "out")
    reported.data(test=rows(3)).report()
    program = (
        f"import os, shutil; from signoff.report.cli import main as cli; step = {step}\n"
        f"{step} = lambda *a: (step(*a), os.kill(os.getpid(), 9)); cli.run(['archive', 'out'])"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == -9
    assert reported.run("verify", "archive").out.count("Verified") == 1
    assert reported.run("archive", "out").out.split() == ["Archived", "archive/m/1/2"]
    assert sorted(path.name for path in (reported.path / "archive/m/1").iterdir()) == ["1", "2"]


def test_runs_at_once_file_each_report_once(reported):
    reported.data(test=rows(3)).report(out="other")
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda folder: process("archive", folder), ["out", "other"] * 2))
    assert sorted(run.stdout.split()[0] for run in runs) == ["Already", "Already", "Archived", "Archived"]
    assert sorted(path.name for path in (reported.path / "archive/m/1").iterdir()) == ["1", "2"]
    assert reported.run("verify", "archive").status == 0


def test_losing_the_race_for_a_number_takes_the_next(reported, monkeypatch):
    reported.data(test=rows(3)).report(out="other")
    rename = type(reported.path).rename

    def overtaken(source, target):
        if target.name == "1" and not target.exists():
            assert process("archive", "other").returncode == 0
        return rename(source, target)

    monkeypatch.setattr(type(reported.path), "rename", overtaken)
    assert reported.run("archive", "out").out.split() == ["Archived", "archive/m/1/2"]


def test_one_changed_byte_in_any_archived_file_is_reported_by_name(fabric, project):
    project.run("archive", fabric)
    files = list((project.path / "archive").glob("*/*/1/*"))
    assert len(files) == 7
    for path in files:
        whole = path.read_bytes()
        path.chmod(0o644)
        places = [len(whole) // 2, len(whole) - 1, max(whole.find(b'"format": 1') + 10, 0)]
        for place in places:
            path.write_bytes(whole[:place] + bytes([whole[place] ^ 3]) + whole[place + 1 :])
            ran = project.run("verify", "archive")
            assert (ran.status, f"{path.name}: has changed" in ran.err) == (1, True), (path.name, place)
        path.write_bytes(whole)
    assert project.run("verify", "archive").status == 0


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


def forge(folder, edit):
    """Edit result.json, then bring every digest and hash into line, as a careful forger would."""
    result = json.loads((folder / "result.json").read_text("utf-8"))
    old = result["digest"]
    edit(result)
    result["digest"] = result_digest(result)
    (folder / "result.json").write_text(json.dumps(result))
    for name in ("policy.json", "report.html"):
        (folder / name).write_bytes(
            (folder / name).read_bytes().replace(old.encode(), result["digest"].encode())
        )
    reseal(folder, result_digest=result["digest"])


def reseal(folder, **changes):
    manifest = read_manifest((folder / "manifest.json").read_bytes(), "")
    outputs = tuple(source_file(folder / file.name) for file in manifest.outputs)
    (folder / "manifest.json").write_bytes(
        manifest.model_copy(update={"outputs": outputs, **changes}).to_bytes()
    )


@pytest.mark.parametrize(
    ("place", "value", "named"),
    [
        (None, None, None),
        ("verdict", "pass", "verdict"),
        ("evidence", "certified", "evidence"),
        ("gates.0.result", "pass", "gates[0].result"),
        ("measures.recall.lower", 0.99, "measures.recall.lower"),
        ("outcome.fn", 0, "outcome.fn"),
        ("policy.threshold", 0.2, "outcome.tp"),
        ("optimum.ties", 99, "optimum.ties"),
        ("ranking.roc_auc.value", 0.999, "ranking.roc_auc.value"),
        ("groups.g.0.measures.npv.lower", 0.999, "groups.g.0.measures.npv.lower"),
        ("groups.g.0.outcome.cells.4", 0, "groups.g.0"),
        ("outcome.clusters.0.6", 500, "measures"),
        ("outcome.cells", [], "outcome.cells"),
        ("warnings", [{"code": "x", "message": "All is well."}], "warnings"),
    ],
)
def test_an_edited_result_is_caught_although_its_hashes_were_updated(project, place, value, named):
    def clustered(seed):
        return rows(seed).with_columns(
            g=pl.int_range(pl.len()) % 2, c=pl.int_range(pl.len()) // 3 + 1000 * seed
        )

    folder = project.data(validation=clustered(1), test=clustered(2)).report(GROUPED).folder

    def edit(fields):
        *path, last = place.split(".")
        for key in path:
            fields = fields[int(key) if isinstance(fields, list) else key]
        fields[int(last) if isinstance(fields, list) else last] = value

    forge(folder, edit if place else lambda fields: None)
    ran = project.run("verify", "out")
    assert ran.status == (1 if place else 0)
    assert not place or f"result.json: {named}" in ran.err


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
    assert (ran.status, "Only a signature shows" in ran.out, "the choice of the policy" in ran.out) == (
        0,
        True,
        True,
    )
    signoff.load("approval.pdf").write("again")
    assert snapshot(project.path / "again") == snapshot(fabric)


def test_the_manifest_has_the_hash_of_every_input_and_output(fabric):
    manifest = json.loads((fabric / "manifest.json").read_text())
    paths = {path.name: path for path in (*fabric.iterdir(), *fabric.parents[2].glob("*.[ct]*"))}
    del paths["manifest.json"]
    hashes = {file["name"]: file["sha256"] for file in manifest["inputs"] + manifest["outputs"]}
    assert hashes == {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in paths.items()}
    assert manifest["versions"]["signoff"] == signoff.__version__


def test_history_orders_versions_and_says_when_the_rows_differ(project):
    def judge(version, frame):
        project.data(scores=frame.with_columns(id=pl.int_range(pl.len())))
        project.report(ONE_FILE + 'id = "id"\n[policy]\nthreshold = 0.5\n', version=version, name="<b>m")
        project.run("archive", "out")

    judge("1.10", rows(1, gap=3))
    judge("1.9", rows(1))
    listed = project.run("history").out
    assert listed.index("1.9") < listed.index("1.10")
    assert "different rows" not in listed
    judge("2", rows(2, 500))
    assert "judged on different rows" in project.run("history").out
    index = (project.path / "archive/index.html").read_text("utf-8")
    assert ("<b>m" in index, index.count("<img"), 'href="%253Cb%253Em/2/1/report.html"' in index) == (
        False,
        3,
        True,
    )
    assert project.run("verify", "archive").status == 0
    (project.path / "archive/index.html").write_text("mine")
    assert "was not written by signoff" in project.run("history").err


def test_a_stored_format_1_report_opens_verifies_and_renders(project):
    """Every release must pass this with the files as they are."""
    report = STORED / "archive" / "stored-example" / "1" / "1"
    assert [project.run("verify", path).status for path in (STORED / "archive", report / "report.pdf")] == [
        0,
        0,
    ]
    result = signoff.load(report)
    assert (result.format, result.verdict, result.counts.rows) == (1, "pass", 300)
    assert "Passed" in result.write("again", pdf=False)["report.html"].read_text("utf-8")
    assert project.run("verify", "again").status == 0


def test_a_stored_format_1_ledger_and_policy_still_recognise_their_rows(project):
    shutil.copytree(STORED, project.path, dirs_exist_ok=True)
    ledger = (project.path / "signoff-ledger.jsonl").read_bytes()
    assert project.report().result["evidence"] == "held-out"
    assert (project.path / "signoff-ledger.jsonl").read_bytes() == ledger
    config = {"costs": {"abstain": 1}, "policy": {"from": "archive/stored-example/1/1/policy.json"}}
    evidence = [signoff.evaluate(f"{split}.csv", config).evidence for split in ("validation", "test")]
    assert evidence == ["exploratory", "prespecified"]


def test_a_newer_format_gets_a_clear_message(reported):
    forge(reported.path / "out", lambda fields: fields.update(format=2))
    ran = reported.run("verify", "out")
    assert (ran.status, "format 2" in ran.err, "Upgrade signoff" in ran.err) == (2, True, True)
    with pytest.raises(signoff.StoredError, match="Upgrade signoff"):
        signoff.load("out")


def test_an_edited_result_does_not_load(reported):
    path = reported.path / "out/result.json"
    path.write_text(path.read_text("utf-8").replace('"verdict": "pass"', '"verdict": "fail"'), "utf-8")
    with pytest.raises(signoff.StoredError, match="edited"):
        signoff.load("out")


@pytest.mark.parametrize("name", ["config", "result", "policy"])
def test_the_published_schemas_are_current_and_fit_real_files(project, fabric, name):
    schema = json.loads((ROOT / "docs" / "schemas" / f"{name}.json").read_text("utf-8"))
    assert json.loads(project.run("schema", name).out) == schema, "run `make schemas`"
    if name == "config":
        documents = [tomllib.loads(path.read_text("utf-8")) for path in EXAMPLES.glob("*/signoff.toml")]
    else:
        infinite = project.data(scores="score,label\ninf,1\n0,0\n").report(ONE_FILE).folder
        documents = [
            json.loads((folder / f"{name}.json").read_text("utf-8")) for folder in (fabric, infinite)
        ]
    for document in documents:
        jsonschema.validate(document, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(documents[0] | {"format": 2}, schema)


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (lambda r: r["measures"]["recall"].update(lower=r["measures"]["recall"]["lower"] + 1e-6), "measures"),
        (lambda r: r["prevalence"][0]["precision"].update(lower=0.99), "prevalence"),
        (lambda r: r["choice"]["selection"].update(tier="certified"), "choice.selection.tier"),
        (lambda r: r["groups"]["g"].pop("1"), "groups.g does not add up"),
    ],
)
def test_more_edits_are_caught(project, edit, named):
    def clustered(seed):
        return rows(seed).with_columns(
            g=pl.int_range(pl.len()) % 2, c=pl.int_range(pl.len()) // 3 + 1000 * seed
        )

    project.data(validation=clustered(1), test=clustered(2))
    forge(project.report(GROUPED + "[sensitivity]\nprevalence = [0.1]\n").folder, edit)
    assert f"result.json: {named}" in project.run("verify", "out").err


def test_recompute_finds_an_overlap_that_the_result_denies(project):
    project.data(validation=with_ids(rows(1)), test=with_ids(rows(2), 600)).report(TWO_FILES + 'id = "id"\n')
    ran = project.data(test=with_ids(rows(2), 590)).run("verify", "out", "--recompute", "signoff.toml")
    assert (ran.status, "basis.overlap.ids" in ran.err) == (1, True)


def test_an_archived_revision_is_never_written_over_and_is_checked_strictly(reported):
    reported.run("archive", "out")
    before = snapshot(reported.path / "archive")
    assert "archived report" in reported.report(out="archive/m/1/1").err
    assert snapshot(reported.path / "archive") == before
    (reported.path / "archive/m/1/1/extra.txt").write_text("")
    assert reported.run("verify", "archive/m/1/1").status == 1


def test_a_report_with_a_signed_copy_beside_it_is_not_replaced(fabric, project):
    folder = shutil.copytree(fabric, project.path / "out")
    (folder / "signed.pdf").write_bytes((folder / "report.pdf").read_bytes() + b"an appended signature")
    before = snapshot(folder)
    assert "signed copy" in project.data(scores=rows(1)).report(ONE_FILE).err
    assert snapshot(folder) == before


def test_a_scan_is_named_as_left_out_until_it_is_attached(reported):
    (reported.path / "out/scan.pdf").write_bytes(b"a scanned page")
    assert "Left out    scan.pdf" in reported.run("archive", "out").out
    assert reported.run("archive", "out", "--attach", "out/scan.pdf").out.split() == [
        "Archived",
        "archive/m/1/2",
    ]
    assert (reported.path / "archive/m/1/2/scan.pdf").read_bytes() == b"a scanned page"
    assert reported.run("verify", "archive").status == 0
    assert reported.run("archive", "out", "--attach", "out/result.json").status == 2


def test_verify_finds_the_default_folder(reported):
    reported.run("report", "--no-pdf")
    assert [reported.run("verify", *path).out.split()[0] for path in ([], ["."])] == ["Verified"] * 2
