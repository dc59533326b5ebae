import hashlib
import json
import shutil
import tomllib
from copy import deepcopy

import jsonschema
import polars as pl
import pytest
from support.projects import (
    EXAMPLES,
    ONE_FILE,
    RECALL,
    ROOT,
    TWO_FILES,
    fixed,
    process,
    rows,
)
from support.records import forge, removing, reseal, setting
from support.service import checked, months

import signoff
from signoff.report.record import digests


def test_the_manifest_has_the_hash_of_every_input_and_output(fabric):
    manifest = json.loads((fabric / "manifest.json").read_text())
    paths = {path.name: path for path in (*fabric.iterdir(), *fabric.parents[2].glob("*.[ct]*"))}
    del paths["manifest.json"]
    hashes = {file["name"]: file["sha256"] for file in manifest["inputs"] + manifest["outputs"]}
    assert hashes == {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in paths.items()}
    assert manifest["versions"]["signoff"] == signoff.__version__


def test_a_newer_format_gets_a_clear_message(reported):
    forge(reported.path / "out", lambda fields: fields.update(format=4))
    ran = reported.run("verify", "out")
    assert (ran.status, "format 4" in ran.err, "Upgrade signoff" in ran.err) == (2, True, True)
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
        jsonschema.validate(documents[0] | {"format": 4}, schema)


def test_the_digest_covers_findings_and_not_sentences_or_paper(project):
    ran = project.data(scores=rows(1, gap=-1)).report(ONE_FILE + fixed(0.5))
    fields = ran.result
    assert (
        project.report(ONE_FILE + fixed(0.5) + '[report]\npaper = "Letter"\n').result["digest"]
        == fields["digest"]
    )
    fields["warnings"][0]["message"] = "In other words."
    fields["settings"]["data"]["a_later_key"] = fields["a_later_finding"] = None
    assert digests.of_result(fields) == fields["digest"]
    for edit in (
        lambda: fields["measures"]["recall"].update(lower=fields["measures"]["recall"]["lower"] * 1.0001),
        lambda: fields["policy"].update(threshold=0.5000000000000001),
        lambda: fields["settings"]["bounds"].update(confidence=0.9500000000000001),
        lambda: fields["warnings"].pop(),
    ):
        before = digests.of_result(fields)
        edit()
        assert digests.of_result(fields) != before


def test_the_digest_is_the_same_on_a_processor_with_other_instructions(fabric, project):
    from numpy._core._multiarray_umath import __cpu_dispatch__

    shutil.copytree(
        EXAMPLES / "fabric", project.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.jsonl")
    )
    plainest = {
        "NPY_DISABLE_CPU_FEATURES": " ".join(__cpu_dispatch__),
        "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA,-AVX512F",
        "POLARS_MAX_THREADS": "1",
    }
    assert process("report", "--out", "out", "--no-pdf", env=plainest).returncode == 0
    assert signoff.load("out").digest == signoff.load(fabric).digest


def test_the_last_bits_of_every_figure_leave_the_digest_alone(fabric):
    def nudged(value, key=""):
        if isinstance(value, dict) and key != "settings":
            return {name: nudged(inner, name) for name, inner in value.items()}
        if isinstance(value, list):
            return [nudged(inner) for inner in value]
        is_figure = isinstance(value, float) and key not in ("threshold", "abstain_from", "best_threshold")
        return value * (1 + 1e-14) + 1e-300 if is_figure else value

    fields = json.loads((fabric / "result.json").read_text("utf-8"))
    assert nudged(fields) != fields
    assert digests.of_result(nudged(fields)) == fields["digest"]


def complaints(project):
    runs = (project.run("verify", "out", *options) for options in ([], ["--recompute", "signoff.toml"]))
    return [ran.err for ran in runs if ran.status]


def test_a_record_from_before_a_key_or_a_field_was_added_still_verifies(project):
    def older(fields):
        del fields["settings"]["data"]["benchmark"], fields["settings"]["bounds"]["looks"]
        del fields["flaws"], fields["outcome"]["strata"]

    project.data(scores=rows(1).with_columns(g=pl.int_range(pl.len()) % 2))
    folder = project.report(ONE_FILE + 'groups = ["g"]\n').folder
    forge(folder, older)
    policy = json.loads((folder / "policy.json").read_text())
    del policy["freeze"]["outcome"]["strata"]
    (folder / "policy.json").write_text(json.dumps(policy))
    reseal(folder)
    assert complaints(project) == []


def test_a_key_or_a_measure_that_was_taken_out_is_no_later_addition(project):
    project.data(scores=rows(1)).report('not_for = "cards"\n' + ONE_FILE)
    forge(project.path / "out", removing("settings.model.not_for"))
    assert "settings.model.not_for is None" in complaints(project)[-1]
    forge(project.path / "out", removing("measures.npv"))
    assert "measures.npv is None" in complaints(project)[-1]


def test_the_schema_fits_every_kind_of_result_and_no_broken_one(project):
    validator = jsonschema.Draft202012Validator(json.loads(project.run("schema", "result").out))
    project.data(validation=rows(1), test=rows(2))
    targets = "".join(f'[[target]]\nname = "{name}"\nscore = "score"\nlabel = "label"\n' for name in "ab")
    written = {}
    for kind, text in (("one", ""), ("several", targets)):
        written[kind, "draft"] = project.report(TWO_FILES + RECALL + text, "--draft", out="draft").result
        written[kind, "sign-off"] = project.report(out=kind).result
        written[kind, "check"] = checked(project, months(2.5), "--policy", kind, "--time", "day").result
    for folder, document in (("several", "sign-off"), ("checked", "check")):
        paths = signoff.load(folder).targets["a"].write(f"part-{folder}", pdf=False)
        written["part", document] = json.loads(paths["result.json"].read_text("utf-8"))
    for (kind, document), fields in written.items():
        validator.validate(fields)
        own = ("targets.a." if kind == "several" else "") + ("periods.0." if document == "check" else "")
        for edit in (
            removing("digest"),
            removing(f"{own}gates"),
            setting(f"{own}gates.0.result", "maybe"),
            setting(f"{own}measures.recall.lower", "high"),
            setting("document", "sign-off" if document == "check" else "check"),
        ):
            edit(broken := deepcopy(fields))
            assert not validator.is_valid(broken), (kind, document)
