"""Reads an option or an answer. Each parser raises ValueError, saying what would be right."""

import math
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any, TypeAlias

from signoff.inputs.config.limits import parse_gate
from signoff.inputs.formats.paths import find_files
from signoff.inputs.messages import listed, shown
from signoff.metrics.core.kinds import KINDS, OTHER_NAMES
from signoff.metrics.core.measured import MeasuredRate

Parse: TypeAlias = Callable[[str], Any]
NONE = ("none", "false", "no", "n")
ANSWER_COLUMNS = ("prediction", "correct", "probabilities")
_SHARE = r"\s*([0-9]*\.?[0-9]+)\s*(%?)\s*"


def implied_task(options: dict[str, Any]) -> str | None:
    if "task" in options:
        return str(options["task"])
    # With neither a cost of abstaining nor a score to abstain by, the model always answers.
    with_answers = "selective" if {"correct", "abstain", "score"} & options.keys() else "multiclass"
    if {"correct", "probabilities", "error"} & options.keys():
        return with_answers
    if {"positive", "negative", "false_positive", "false_negative", "prevalence"} & options.keys():
        return "binary"
    return with_answers if "prediction" in options else None


def one_of(choices: Collection[str], key: Callable[[str], str] = str.lower) -> Parse:
    def parse(text: str) -> str:
        matches = [text] if text in choices else [choice for choice in choices if key(choice) == key(text)]
        if len(matches) != 1:
            raise ValueError(f"{shown(text)} is not one of {listed(choices, 20)}.")
        return matches[0]

    return parse


def cost(text: str) -> Decimal:
    try:
        if 0 <= (number := Decimal(text)) <= 10**15:
            return number
    except InvalidOperation:
        pass
    raise ValueError(f"{shown(text)} is not a cost. Give a number from 0, such as 2.5.")


def score(text: str) -> float:
    with suppress(ValueError):
        if not math.isnan(number := float(text)):
            return number
    raise ValueError(f"{shown(text)} is not a score. Give a number with a decimal point, such as 0.4.")


def confidence(text: str) -> Decimal:
    with suppress(ValueError):
        if (number := share(text)) > Decimal("0.5"):
            return number
    raise ValueError(f"{shown(text)} is not a confidence above 50% and below 100%. Write 0.99, or 99%.")


def share(text: str) -> Decimal:
    match = re.fullmatch(_SHARE, text)
    if not match or not 0 < (number := Decimal(match[1]) / (100 if match[2] else 1)) < 1:
        raise ValueError(f"{shown(text)} is not a share between 0 and 1. Write 0.003, or 0.3%.")
    return number


def prevalence(text: str) -> Decimal | str:
    return text if MeasuredRate.of(text) else share(text)


def gates(text: str, task: str) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    for part in [] if text.lower() in NONE else text.split(","):
        try:
            gate = parse_gate(part)
        except ValueError:
            raise ValueError(
                f'{shown(part)} is not a gate. Write it in quotes, like "recall>=0.8" or "risk<=5%".'
            ) from None
        names = KINDS["selective" if task != "binary" and "by" not in gate else "threshold"].gateable
        if gate["measure"].lower() not in (other for other, name in OTHER_NAMES.items() if name in names):
            gate["measure"] = one_of(names)(gate["measure"])
        limit = gate["min" if "min" in gate else "max"]
        if gate["measure"] != "cost" and not (-1 if "against" in gate else 0) <= limit <= 1:
            raise ValueError(f"{limit} is not between 0 and 1. Write 0.8, or 80%.")
        found.append(gate)
    return found


def held_out(text: str) -> dict[str, Any]:
    """Parse what is held out for the test: a share of the rows, another file, or none."""
    if text.lower() in NONE:
        return {}
    if text.lower() in ("yes", "y"):
        return {"test_share": Decimal("0.5")}
    return {"test_share": share(text)} if re.fullmatch(_SHARE, text) else {"test": existing(text)}


def class_columns(given: Sequence[str], columns: Callable[[], Collection[str]]) -> dict[str, str]:
    """Return each class's column, from CLASS=COLUMN pairs or one pattern such as p_* or probs[*]."""
    if len(given) == 1 and "*" in given[0] and "=" not in given[0]:
        pattern = re.escape(given[0]).replace(r"\*", "(.+)")
        if found := {match[1]: name for name in columns() if (match := re.fullmatch(pattern, name))}:
            return found
    return dict(pair.partition("=")[::2] for pair in given)


def existing(text: str) -> str:
    find_files(text, Path())
    return text


def short(text: str) -> str:
    if len(text) > 120:
        raise ValueError("That is longer than 120 characters.")
    return text


# The options that no question asks for, and that need no look at the file.
UNASKED: dict[str, Parse] = {
    "threshold": score,
    "abstain_from": score,
    "baseline_threshold": score,
    "confidence": confidence,
}
