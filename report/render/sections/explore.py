"""The HTML report's explorer: the tables and looked-up values that its script works from."""

import base64
import zlib
from fractions import Fraction
from typing import Any

import numpy as np

from signoff.metrics.core.cases import Ints
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.measures import RATES
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.sensitivity import contenders, price_scenarios
from signoff.report.record import thresholds
from signoff.report.render import figures, numbers
from signoff.report.render.sections.results import confusion_matrix, shown_measures
from signoff.report.render.view import Figure, Section, Subject
from signoff.report.render.words import operator

EMBEDDED_UP_TO = 1_000_000  # distinct scores
SUBSET = 100_000
_STEPS = ("1", "1.25", "1.5", "2", "2.5", "3", "4", "5", "6", "8")
FACTORS = (
    *(Fraction(step) * Fraction(10) ** power for power in range(-2, 2) for step in _STEPS),
    Fraction(100),
)


def explore(subject: Subject, drawn: dict[str, Figure]) -> Section:
    f, words, table = subject.findings, subject.words, subject.tables.choosing
    policy = f.shown_policy
    cost = drawn["choice"]
    name, describe, axes = "precision_recall", figures.precision_recall, ["recall", "precision"]
    if f.kind != "threshold":
        name, describe, axes = "risk_coverage", figures.risk_coverage, ["coverage", "risk"]
    curve = None if f.basis.test_rows else drawn.get(name)
    if curve is None and table.positives:
        curve = Figure(
            f"explored_{name}",
            describe(f, table),
            f"{axes[1].capitalize()} against {axes[0]} on {words.choosing_rows}.",
        )
    return Section(
        "explore",
        "Explore",
        (
            f"Try other thresholds and costs on {words.choosing_rows}. This is exploratory: "
            "it never changes the verdict or the policy of record."
        ),
        {
            "cost": cost,
            "curve": curve,
            "axes": axes,
            "band": f.kind == "band",
            "flag": words.flag.capitalize(),
            "sign": operator(table.direction),
            "varied": words.priced(f.prices.varied[0]),
            "reset": "Back to the policy of record" if f.policy else "Back to the cheapest candidate",
            "at_record": "This is the policy of record." if f.policy else "No policy meets the constraints.",
            "matrix": confusion_matrix(words, policy.counts(table)),
            "measures": [(name, words.title(name)) for name in shown_measures(words)],
            "subset": _subset_note(subject, table),
        },
    )


def _subset_note(subject: Subject, table: CountTable) -> str:
    if len(table) <= EMBEDDED_UP_TO:
        return ""
    stem = thresholds.VALIDATION if table is not subject.tables.judged else thresholds.JUDGED
    return (
        f"This page holds an exact subset of the {len(table) + 1:,} candidates, "
        "so a typed threshold moves to "
        f"the nearest stricter one that it holds. All of them are in {thresholds.file_name(stem, table)}."
    )


def script_data(subject: Subject) -> tuple[dict[str, Any], list[str]]:
    """The settings, and each table's packed columns. The rows that chose the policy come first."""
    f, words, tables = subject.findings, subject.words, subject.tables
    policy, prices = f.shown_policy, f.prices
    vertices = contenders(tables.choosing, prices)
    scenarios = price_scenarios(vertices, prices, policy.counts(tables.choosing), FACTORS)
    unit = prices.price("error")
    splits = [(tables.judged, thresholds.JUDGED, words.judged_rows)]
    if f.basis.test_rows:
        splits.insert(0, (tables.choosing, thresholds.VALIDATION, words.choosing_rows))
    described, packed = [], []
    for table, stem, rows in splits:
        kept = table.take(_subset(table, policy.cuts(table))) if len(table) > EMBEDDED_UP_TO else table
        count_bytes, payload = _pack(kept)
        packed.append(payload)
        subset = _subset_note(subject, table)
        described.append(
            {"size": len(kept), "countBytes": count_bytes, "file": stem, "rows": rows, "subset": subset}
        )

    def edges(rule: Policy) -> list[str | None]:
        return [None if score is None else numbers.threshold(score) for score in rule.edges]

    return {
        "kind": f.kind,
        "sign": 1 if policy.direction == "higher" else -1,
        "nothing": f"{words.flag} nothing",
        "policy": edges(policy),
        "shaded": edges(f.policy) if f.policy else [],
        "prices": [float(price * prices.scale) for price in prices.cells],
        "scale": float(prices.scale),
        "rates": {name: [rate.events, rate.among] for name, rate in RATES.items()},
        "listed": thresholds.listed_rates(f.kind),
        "tables": described,
        "scenarios": [
            {
                "stated": s.factor == 1,
                "price": f"{numbers.exact(s.price)} ({numbers.exact(s.factor)} × the stated cost"
                + (f"; {numbers.amount(s.price / unit)} × {words.priced('error')})" if unit > 0 else ")"),
                "prices": [float(price) for price in prices.with_price(s.name, Fraction(s.price)).cells],
                "best": edges(s.best),
                "answer": (
                    f"The cheapest is then: {words.thresholds(s.best)}, "
                    f"at {numbers.amount(s.best_cost)} a case."
                ),
            }
            for s in scenarios
            if s.name == prices.varied[0]
        ],
    }, packed


def _subset(table: CountTable, cuts: tuple[int, int]) -> Ints:
    near = [np.arange(cut - 500, cut + 501) for cut in cuts]
    even = np.linspace(0, len(table), SUBSET).astype(np.int64)
    return np.unique(np.clip(np.concatenate([even, table.hull, *near]), 0, len(table)))


def _pack(table: CountTable) -> tuple[int, str]:
    """Differences between neighbours, byte plane by byte plane, deflated. Scores stay exact doubles."""
    bits = table.scores.astype("<f8").view("<u8")
    score_steps = np.bitwise_xor(bits, np.concatenate([np.zeros(1, "<u8"), bits[:-1]]))
    count_steps = [np.diff(running).astype("<u8") for running in (table.tp, table.fp)]
    count_bytes = (max(int(steps.max()) for steps in count_steps).bit_length() + 7) // 8
    deflater, parts = zlib.compressobj(1, strategy=zlib.Z_RLE), []
    for steps, width in ((score_steps, 8), *((steps, count_bytes) for steps in count_steps)):
        parts += [deflater.compress(steps.view(np.uint8)[plane::8].tobytes()) for plane in range(width)]
    return count_bytes, base64.b64encode(b"".join([*parts, deflater.flush()])).decode()
