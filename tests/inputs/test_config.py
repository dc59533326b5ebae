"""A fault in a configuration is named with its line, its key and a remedy."""

import pytest

from signoff.errors import ConfigError
from signoff.inputs.config.file import check_config, read_config

MODEL = '[model]\nname = "m"\nversion = "1"\n'
TARGET = '[[target]]\nname = "a"\nscore = "s"\nlabel = "l"\n'
RECALL = '[[target.gate]]\nmeasure = "recall"\n'


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"signers = {list('abcdefg')}", "model.signers: has 7 entries, and the limit is 6; remove some"),
        ('[data]\ncluster = ["a", "b"]', "data.cluster: must be the name of a column, or false"),
        ("[costs.confusion]\ncat = { dog = -1 }", "costs.confusion.cat.dog: "),
        ("[costs.confusion]\ncat = 5", "costs.confusion.cat: 5 must be a table"),
        ("signers = []", "model.signers: must not be empty"),
        (f'per = "{"x" * 17}"', "model.per: has 17 characters, and the limit is 16; shorten it"),
        ("owner = { share = 0.5 }", "model.owner: this table must be text"),
        (f"[data]\ndrawn_by = {[0.5] * 51}", "data.drawn_by: has 51 entries, and the limit is 50"),
        ("[bounds]\nlooks = [0.5]", "bounds.looks: this list must be a whole number"),
        ('sha256 = "AB"', "model.sha256: must be 64 hexadecimal digits"),
        ('[data]\nreuse_reason = "?"', "data.reuse_reason: must say why"),
        (TARGET + "positive = []", "target.positive: must be a class, or a list"),
        (TARGET + '[target.costs]\nfalse_positive = "x"', "target.costs.false_positive: must be a number"),
        (
            TARGET + "[target.costs]\nfalse_positive = { eac = 1 }",
            "target.costs.false_positive.eac: unknown key; did you mean each?",
        ),
        (
            TARGET + RECALL + "min = 0.5\n" + TARGET.replace('"a"', '"b"') + RECALL + "min = 80",
            "target.gate.min: 80 is not between",
        ),
        (
            '[[report.section]]\ntitle = "a"\ntext = "b"\n[[report.section]]\ntitle = "c"\ntxt = "d"',
            "report.section.txt: unknown key",
        ),
    ],
)
def test_a_fault_on_the_last_line_is_named_once(tmp_path, text, said):
    path = tmp_path / "signoff.toml"
    path.write_text(MODEL + text)
    with pytest.raises(ConfigError) as refusal:
        read_config(path)
    (line,) = str(refusal.value).splitlines()
    assert line.startswith(f"{path}, line {len((MODEL + text).splitlines())}: {said}")


def gated(gate, **data):
    tables = {
        "data": {"groups": ["site"], "amount": "x"} | data,
        "baseline": {"score": "old"},
        "gate": [gate],
    }
    return check_config({"model": {"name": "m", "version": "1"}, "costs": {"abstain": 0.2}} | tables)


@pytest.mark.parametrize("scope", ["by site against baseline", "by amount by site against baseline"])
def test_a_gate_can_hold_each_group_against_the_baseline(scope):
    (gate,) = gated(f"recall>=-2% {scope}").gates
    assert (gate.value, gate.by, gate.against) == (-0.02, "site", "baseline")
    assert str(gate) == f"recall>=-0.02 {scope}"


def test_a_gap_and_the_precision_of_each_class_cannot_be_against_the_baseline():
    with pytest.raises(ConfigError, match="largest gap may lie between other groups"):
        gated("recall<=2% between site against baseline")
    classes = {"task": "selective", "prediction": "p"}
    with pytest.raises(ConfigError, match="answer a class on different rows"):
        gated("precision>=-2% by label against baseline", **classes)
    assert gated("recall>=-2% by label against baseline", **classes).gates[0].of_classes


def test_one_action_may_be_spelled_in_two_letter_cases():
    data = {"action": "rule", "actions": {"flag": ["Block", "BLOCK"]}}
    assert check_config({"model": {"name": "m", "version": "1"}, "data": data}, "config").data.actions
