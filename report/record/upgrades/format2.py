"""Upgrades format 2, which signoff 0.2.0 wrote, to format 3."""

import json
from collections.abc import Mapping
from typing import Any

from signoff.report.record import digests
from signoff.report.record.canonical import Fields
from signoff.report.record.manifest import of_target

_TALLIES = "tallies.json"  # a check kept its counts there
_NO_CASES = {"cells": [0] * 6}
_RETIRED_REUSE = {
    "overlapped-before": "An earlier run found that these rows overlap the validation rows.",
    "seen-under-other-gates": "These rows were seen earlier, and the gates or settings changed since.",
    "rows-added": "Rows were added after some of these had been seen.",
    "looks-used": "All planned rounds on these rows have been used.",
    "drawn-again": "Another sample from this pool was judged earlier.",
    "mended": "An earlier run read some of these rows, with a fault that is taken to have been put right.",
}


def is_intact(stored: Fields) -> bool:
    """Say whether a stored result has its digests.

    Each of several targets had a digest of its own, and the whole had one of those.
    """
    if "targets" not in stored:
        return bool(stored["digest"] == digests.of_result(stored))
    parts = stored["targets"]
    whole = digests.findings_only({key: stored[key] for key in stored if key not in ("targets", "warnings")})
    whole["targets"] = {"digests": [[name, part["digest"]] for name, part in parts.items()]}
    return stored["digest"] == digests.of_findings(whole) and all(map(is_intact, parts.values()))


def upgraded(fields: Fields, files: Mapping[str, bytes]) -> Fields:
    for name, part in fields.get("targets", {None: fields}).items():
        part["target"] = name
        if _is_check(fields):
            tallies = files.get(of_target(_TALLIES, name))
            _add_samples(part, json.loads(tallies) if tallies else None)
        else:
            _upgrade_sign_off(part)
    _name_formulas(fields)
    return fields | {"format": 3, "document": "check" if _is_check(fields) else "sign-off"}


def tallies_files(stored: Fields) -> list[str]:
    return [of_target(_TALLIES, name) for name in stored.get("targets", [None])] if _is_check(stored) else []


def _is_check(fields: Fields) -> bool:
    return fields.get("document") in ("check", "check of targets")


def _name_formulas(value: Any) -> None:
    """Give every estimate, at any depth, the first revision of its method."""
    if isinstance(value, dict) and isinstance(value.get("method"), str) and "standing" in value:
        value.setdefault("formula", f"{value['method']}/1")
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            _name_formulas(inner)


def _upgrade_sign_off(part: Fields) -> None:
    for each in part["assumptions"]:
        if each["reason"] in _RETIRED_REUSE:
            each["message"] = _RETIRED_REUSE[each["reason"]]
    for gate in part["gates"]:
        was_searched = part["basis"]["origin"] == "same-rows" and gate["measure"] != "roc_auc"
        if was_searched and gate["result"] == "pass":
            gate["certificate"] = f"{part['settings']['bounds']['search']}/1"
    for gap in part.get("gaps", {}).values():
        gap["least_cases"] = part["provenance"]["small_group"]


def _add_samples(part: Fields, tallies: Fields | None) -> None:
    """Give each period its samples.

    A period was counted once for its labelled rows and, if those were not all, once for every row.
    """
    data = part["settings"]["data"]
    for at, period in enumerate(part["periods"]):
        views = tallies["periods"][at] if tallies else {"labelled": None, "whole": None}
        labelled, whole = (view and _samples(view, data) for view in (views["labelled"], views["whole"]))
        no_labels = whole and {"design": whole["design"], "whole": _NO_CASES}
        period |= {"samples": labelled or no_labels, "workload": whole}


def _samples(view: Fields, data: Fields) -> Fields:
    tallies = view["tallies"]
    whole, baseline, classes = _ranked(tallies["judged"]), tallies["baseline"], tallies["classes"]
    if baseline and baseline["joint"] and not baseline["own"]:
        whole["rival"] = {"sample": _ranked(baseline["tally"]), "joint": baseline["joint"]}
    design = "clustered" if data["cluster"] else "independent"
    if view["weighed"]:
        design = "weighted" if data["weight"] else "by-class"
    untested = dict.fromkeys(tallies["untested_classes"], _NO_CASES)
    return {
        "design": design,
        "whole": whole,
        "groups": {
            column: {value: _ranked(tally) for value, tally in parts.items()}
            | dict.fromkeys(tallies["untested_groups"][column], _NO_CASES)
            for column, parts in tallies["groups"].items()
        },
        "classes": {value: _ranked(tally) for value, tally in classes.items()} | untested,
        "answers": {value: tally["answered_as"] or _NO_CASES for value, tally in classes.items()} | untested,
    }


def _ranked(tally: Fields) -> Fields:
    area = tally["ranking"]["roc_auc"]
    value = area["value"]
    ends = area["grid_range"] or [value, value]
    sample: Fields = tally["sample"] | {"roc_auc": None if value is None else [value, *ends]}
    return sample
