"""Words the answers to `signoff init` as a short, commented configuration."""

import tomllib
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import tomli_w

from signoff.inputs.config.file import check_config
from signoff.inputs.config.schema import Config

_DATA = {
    "file": "",
    "validation": "the policy is chosen on these rows",
    "test": "and judged on these",
    "split": "validation rows choose the policy; test rows judge it",
    "test_share": "these rows judge the policy; the rest choose it",
    "benchmark": "these test rows also judge later versions",
    "header": "",
    "encoding": "",
    "sheet": "",
    "task": "",
    "score": "",
    "action": "overrules the score; where it is empty, the threshold decides",
    "actions": "the words for each action",
    "direction": "which scores the threshold selects",
    "scale": '"probability" turns calibration on',
    "label": "the truth",
    "positive": "the class to flag, or the value that means right",
    "negative": "",
    "ignore": "these rows are not cases",
    "prediction": "the model's answer",
    "correct": "whether the answer was right",
    "probabilities": "",
    "prevalence": "in service; the rows were drawn by class",
    "weight": "one over the chance of being drawn; false if no column is",
    "drawn_by": "right only if the label alone decided a row's chance",
    "max_weight": "must be at least one over the least chance that any case had",
    "amount": "each case's size",
    "max_amount": "the most that one case, or one cluster, counts for",
    "id": "unique to a row; shows when rows are used twice",
    "groups": "results for each value",
    "cluster": "rows with the same value are not independent; false if no column is",
    "count": "how many identical cases the row stands for",
    "missing": '"drop" counts a row that lacks a value as the worst case',
    "missing_values": "",
}
_OFFERED = {"scale": "probability", "id": "column", "groups": ["column"], "missing": "drop"}
_COSTS = {
    "false_positive": "a false alarm",
    "false_negative": "a miss",
    "error": "a wrong answer",
    "abstain": "a review, or declining to answer",
}
_OPTIONAL = {  # each table's keys, and the options that give them
    "policy": {"threshold": "threshold", "abstain_from": "abstain_from"},
    "baseline": {"score": "baseline", "threshold": "baseline_threshold"},
    "bounds": {"confidence": "confidence"},
}
_CONFUSIONS = (
    "# [costs.confusion]             # if some errors cost more than others",
    "# TRUE_CLASS = { ANSWER = 10 }",
)


def as_config(answers: dict[str, Any]) -> Config:
    """Return the configuration that the text of these answers would be read as."""
    return check_config(tomllib.loads(as_toml(answers), parse_float=Decimal), "options")


def as_toml(answers: dict[str, Any]) -> str:
    lines = [
        "# `signoff report` reads this file. Paths are relative to it.",
        "",
        "[model]",
        _line("name", answers["name"]),
        _line("version", answers["model_version"]),
        _line("# owner", "...", "printed, as are intended_use, unit, period and limitations"),
        "",
        "[data]",
        *_lines(_DATA, answers),
        *(_line(f"# {key}", value, _DATA[key]) for key, value in _OFFERED.items() if key not in answers),
        "",
        "[costs]",
        *_lines(_COSTS, answers),
        *(
            []
            if "abstain" in answers
            else [_line("# abstain", 1, "a review, if doubtful cases can go to one")]
        ),
        *(_CONFUSIONS if answers.get("task") == "multiclass" else ()),
        "",
        *_optional_tables(answers),
        "# A gate is what a confidence bound must show. Set gates before the first look at the results.",
    ]
    for gate in answers["gate"]:
        lines += ["[[gate]]", *(_line(key, value) for key, value in gate.items()), ""]
    if not answers["gate"]:
        lines += ["# [[gate]]", '# measure = "risk"', "# max = 0.05", ""]
    if "target" in answers:
        lines.append("# Each target gets a threshold of its own. It may also have its own costs and gate.")
    for target in answers.get("target", ()):
        lines += ["[[target]]", *(_line(key, value) for key, value in target.items()), ""]
    return "\n".join(lines)


def _optional_tables(answers: dict[str, Any]) -> Iterator[str]:
    for table, keys in _OPTIONAL.items():
        if lines := [_line(key, answers[option]) for key, option in keys.items() if option in answers]:
            yield from (f"[{table}]", *lines, "")
    if answers.get("groups") and "threshold" not in answers:
        yield from ("# [policy]", _line("# by", answers["groups"][0], "a threshold for each value"), "")


def _lines(comments: dict[str, str], answers: dict[str, Any]) -> list[str]:
    return [_line(key, answers[key], comment) for key, comment in comments.items() if key in answers]


def _line(key: str, value: Any, comment: str = "") -> str:
    line = f"{key} = {_value(value)}"
    return f"{line:<30}  # {comment}" if comment else line


def _value(value: Any) -> str:
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_value(key)} = {_value(inner)}' for key, inner in value.items())} }}"
    return tomli_w.dumps({"key": value}).removeprefix("key = ").rstrip("\n")
