"""One target's part of a result never stands for the model."""

import shutil

import pytest
from pypdf import PdfReader
from support.projects import COSTS, RECALL, TWO_FILES, gate, pdf_pages
from support.service import checked, months

import signoff

TARGETS = "".join(f'[[target]]\nname = "{name}"\nscore = "score"\nlabel = "label"\n' for name in "ab")


@pytest.fixture
def part(splits):
    """The target that passed, of a model that failed."""
    splits.report(TWO_FILES + COSTS + RECALL + TARGETS + gate("precision", "min", 0.999, "target.gate"))
    whole = signoff.load("out")
    assert (whole.verdict, whole.targets["a"].verdict) == ("fail", "pass")
    whole.targets["a"].write("part", pdf=False)
    return splits


def test_it_says_that_it_is_a_part_and_has_no_signature_boxes(part):
    pdf = signoff.load("part").write("printed")["report.pdf"]
    assert "Only a part" in pdf_pages(pdf)[0]
    assert "as a whole failed" in pdf_pages(pdf)[0]
    assert not PdfReader(pdf).get_fields()
    assert all(
        "Only a part" in (part.path / "part" / name).read_text("utf-8")
        for name in ("report.html", "summary.md")
    )


def test_it_verifies_and_says_that_the_other_targets_were_not_checked(part):
    for options in ([], ["--recompute", "signoff.toml"]):
        ran = part.run("verify", "part", *options)
        assert (ran.status, ran.err, "The other targets" in ran.out) == (0, "", True)


def test_it_is_not_archived_deployed_or_required(part):
    ran = part.run("archive", "part")
    assert (ran.status, "cannot stand for the model" in " ".join(ran.err.split())) == (2, True)
    assert not (part.path / "archive").exists()
    with pytest.raises(signoff.StoredError, match="'fail'"):
        signoff.load_policy("part")
    with pytest.raises(signoff.NotPassed):
        signoff.load("part").require()


@pytest.mark.parametrize("policy", ["part", "alone.json"])
def test_a_check_of_its_policy_gives_the_models_verdict(part, policy):
    shutil.copy("part/policy.json", "alone.json")
    part.configure(TWO_FILES + COSTS + RECALL)
    ran = checked(part, months(2.5), "--policy", policy, "--time", "day")
    assert ran.result["sign_off"]["verdict"] == "fail"
    assert ran.warnings


def test_copied_into_an_archive_by_hand_it_is_no_pass(part):
    shutil.copytree("part", "archive/m/1/1")
    ran = part.run("history")
    said = " ".join(ran.out.split()) + (part.path / "archive/index.html").read_text("utf-8")
    assert ran.status == 0
    assert "Version 1 passed" not in said
    assert "Passed" not in said
    assert "fail" in said.lower()
