"""Upgrades format 1, which signoff 0.1.0 wrote, to format 2."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from signoff.report.record.canonical import Fields, digest
from signoff.report.record.digests import SHORT, UNDIGESTED

_MEASURES = (
    *("recall", "miss_rate", "false_positive_rate", "specificity", "precision", "npv", "risk"),
    *("flag_rate", "coverage", "abstain_rate", "cost", "f1", "roc_auc"),
)


def is_intact(stored: Fields) -> bool:
    return bool(stored["digest"] == digest({key: stored[key] for key in stored if key not in UNDIGESTED}))


def upgraded(fields: Fields) -> Fields:
    settings = fields["settings"]
    is_clustered = settings["data"]["cluster"] is not None
    _describe_estimates(fields, is_clustered)
    for confusion in fields["confusions"]:
        confusion["share"] = confusion["count"] / fields["outcome"]["errors"]
    for gate in fields["gates"]:
        if gate["result"] == "inconclusive":
            gate["remedy"] = _remedy(gate)
    if settings["baseline"]:  # its scores were put on the grid of this model's
        settings["baseline"]["resolution"] = settings["data"]["resolution"]
    fields["basis"]["history"]["excused"] = bool(settings["data"]["reuse_reason"])
    design = "clustered" if is_clustered else "independent"
    return fields | {"format": 2, "design": design, "assumptions": _assumptions(fields, is_clustered)}


def _describe_estimates(fields: Fields, is_clustered: bool) -> None:
    """Say of each estimate what its bounds are worth, and that its method is the one of revision 0."""
    bounds, comparison, rows = fields["settings"]["bounds"], fields["comparison"], fields["counts"]["rows"]
    alpha = float(1 - Decimal(repr(bounds["confidence"])))
    holds = fields["evidence"] in ("held-out", "prespecified")
    standing = ("approximate" if is_clustered else "guaranteed") if holds else "nominal"
    unstated = {
        "n": rows,
        "delta": alpha / bounds["sides"],
        "method": "gaffke" if is_clustered else "clopper-pearson",
    }

    def describe(estimate: Fields, **known: Any) -> None:
        estimate |= unstated | estimate | known
        estimate["formula"] = f"{estimate['method']}/0"

    def describe_interval(area: Fields, method: str, cases: int) -> None:
        worth = "descriptive" if area["lower"] is None else "approximate"
        describe(area, n=cases, delta=alpha / 2, method=method, standing=worth)

    def describe_part(part: Fields, worth: str) -> None:
        for estimate in part["measures"].values():
            describe(estimate, standing=worth)
        for area in part["ranking"].values():
            describe_interval(area, "logit", part["counts"]["rows"])
        auc = part["ranking"]["roc_auc"]
        part["ranking"]["backwards"] = auc["value"] is not None and (auc["upper"] or auc["value"]) < 0.5

    for parts in ({"": fields}, fields["classes"], *fields["groups"].values()):
        for part in parts.values():
            describe_part(part, standing)
    for gate in fields["gates"]:
        describe(gate["estimate"], standing=standing)
    for estimate in fields["choice"]["measures"].values():
        describe(estimate, standing="nominal")
    for shift in fields["drift"]["shifts"] if fields["drift"] else ():
        describe(shift["then"], standing="nominal")
        describe(shift["now"], standing=standing)
    for at in fields["prevalence"]:
        for name in ("precision", "cost"):
            describe(at[name], method="by-class", standing=standing)
    if not comparison:
        return
    if fields["settings"]["baseline"]["threshold"] is None and not fields["basis"]["test_rows"]:
        standing = "nominal"
    describe_part(comparison["baseline"], standing)
    for name in ("average_precision", "roc_auc", "cost", "errors"):
        if difference := comparison[name]:
            describe(difference, standing=standing, value=difference["difference"])
    for name in ("average_precision", "roc_auc"):
        describe_interval(comparison[name], "normal", rows)


def _remedy(gate: Fields) -> str:
    if gate["fresh_sample"]:
        return "fresh-sample"
    value, side, limit = gate["estimate"]["value"], gate["limit"]["side"], gate["limit"]["value"]
    if value is None:
        return "needs-cases"
    if gate["estimate"]["k"] is not None and (side, limit) in (("min", 1), ("max", 0)):
        return "untestable"
    is_met = value >= limit if side == "min" else value <= limit
    return "too-close" if is_met else "more-per-group"


def _assumptions(fields: Fields, is_clustered: bool) -> list[Fields]:
    """List the assumptions as the report's pages did. Only two of them had a part in its verdict."""
    basis = fields["basis"]
    listed = {
        "separate": _separate(fields, is_clustered),
        "unseen": _unseen(basis),
        "independent": ("assumed", "clustered" if is_clustered else "independent"),
        "settings": _settings(basis),
        "complete": ("violated", "uncounted") if fields["counts"]["dropped"] else ("checked", "all-counted"),
        "representative": ("assumed", "sampling"),
        "labels": ("assumed", "labelling"),
    }
    decisive = ("separate", "unseen") if fields["evidence"] == "exploratory" else ()
    return [
        {"code": code, "status": status, "reason": reason, "spares": () if code in decisive else _MEASURES}
        for code, (status, reason) in listed.items()
    ]


def _separate(fields: Fields, is_clustered: bool) -> tuple[str, str]:
    basis = fields["basis"]
    overlap = basis["overlap"]
    if overlap["ids"] or overlap["clusters"] or overlap["same_counts"]:
        return "violated", "overlap"
    tier = (fields["choice"]["selection"] or {}).get("tier")
    was_reused = basis["origin"] == "same-rows" and basis["history"]["reuse"]
    if fields["evidence"] == "certified" or (tier == "certified" and was_reused):
        return "checked", "certified"
    if basis["origin"] == "same-rows" or basis["draft"]:
        return "violated", "same-rows"
    if basis["history"]["reuse"] == "chose-a-policy":
        return "violated", "chose-a-policy"
    if basis["origin"] != "validation":
        return "assumed", basis["origin"]
    if overlap["matching_scores"]:
        return "assumed", "shared-scores"
    has_keys = fields["settings"]["data"]["id"] or is_clustered
    return ("checked", "keys-apart") if has_keys else ("assumed", "no-ids")


def _unseen(basis: Fields) -> tuple[str, str]:
    history = basis["history"]
    if history["reuse"]:
        return "violated", history["reuse"]
    if history["maybe_rescored"] or basis["draft"]:
        return "assumed", "familiar" if history["maybe_rescored"] else "draft"
    return ("checked", "no-equal-set") if history["ledger"] == "checked" else ("assumed", "no-record")


def _settings(basis: Fields) -> tuple[str, str]:
    history = basis["history"]
    if history["changed"] or history["reuse"] == "seen-under-other-gates":
        return "violated", "changed"
    is_in_doubt = basis["draft"] or history["reuse"] or history["maybe_rescored"]
    if history["ledger"] == "checked" and not is_in_doubt:
        return "checked", "unchanged"
    return "assumed", "set-in-advance"


def ledger_line(line: Fields, file_hashes: Iterable[str], scored: object) -> Fields:
    """Upgrade a ledger's line, which holds only digests.

    It knew a file by its bytes and the scored column together, so only the files of this run can be told.
    """
    known = [sha256[:SHORT] for sha256 in file_hashes if digest([sha256, scored])[:SHORT] in line["files"]]
    roles = {role: line[role] and {"digest": line[role]} for role in ("chose", "judged")}
    last = roles["judged"] or roles["chose"]
    last |= {"files": known, "part": ("", "")}  # whether a column divided them is not known
    settings = {name: line[name][:SHORT] for name in ("policy", "costs", "gates", "bounds", "cluster")}
    kept = {name: line[name] for name in ("format", "model", "version", "overlapped")}
    return kept | roles | {"digests": settings}
