"""Prices each wrong answer by its confusion.

That price becomes the case's amount, so whatever follows amounts (the search, the bounds, the stored
evidence) follows the confusions too. No amount can exceed the dearest confusion, so it needs no stated cap.
"""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction

import numpy as np
import polars as pl

from signoff.errors import ConfigError
from signoff.inputs.columns.labels import Meaning, classes_in_order, spelled
from signoff.inputs.columns.roles import BASELINE_ANSWER
from signoff.inputs.config.schema import Config
from signoff.inputs.messages import listed, shown
from signoff.metrics.core.answering import Answering
from signoff.metrics.core.cases import Cases, Floats, Ints, LeftOut
from signoff.metrics.core.scale import MOST_UNITS, Scale


class ConfusionCosts:
    """[costs.confusion], with its classes matched to the rows' as labels are."""

    def __init__(self, config: Config) -> None:
        self._stated, self._error = config.costs.confusion or {}, float(config.costs.other_error)
        self.dearest = float(config.costs.dearest_error)
        names = list({*self._stated, *(answer for row in self._stated.values() for answer in row)})
        self._spelled = dict(zip(names, spelled(names), strict=True)) if names else {}

    def _matched(self, classes: Iterable[str]) -> dict[str, str]:
        """Return the class that each stated name means, if it means any."""
        known = set(classes)
        by_lower = {name.lower(): name for name in sorted(known, reverse=True)}
        found = {
            name: own if own in known else by_lower.get(own.lower()) for name, own in self._spelled.items()
        }
        return {name: own for name, own in found.items() if own is not None}

    def among(self, classes: Iterable[str]) -> dict[str, dict[str, float]]:
        """Return the stated costs of these classes, as they spell themselves."""
        matched, found = self._matched(classes), dict[str, dict[str, float]]()
        for truth, row in self._stated.items():
            if truth in matched:
                own = {matched[answer]: float(cost) for answer, cost in row.items() if answer in matched}
                found.setdefault(matched[truth], {}).update(own)
        return found

    def refuse_unknown(self, classes: list[str]) -> None:
        """Refuse a name that is no class, since a slip would leave a dear confusion at the usual cost."""
        if unknown := sorted(self._spelled.keys() - self._matched(classes).keys()):
            raise ConfigError(
                f"[costs.confusion] names {shown(unknown[0])}, which is not among the classes "
                f"{listed(sorted(classes))}. Correct it, or remove it if no row has that class."
            )

    def priced(
        self, cases: Cases, left_out: LeftOut | None, entries: pl.DataFrame, meaning: Meaning
    ) -> tuple[Cases, LeftOut | None]:
        """Return the cases with the cost of each one's answer as its amount. A left-out row's is unknown."""
        scale = cases.scale or Scale(total=cases.total(np.ones(len(cases.scores), np.bool_)))
        unit = self._unit(scale.total)
        scale = replace(scale, amount_unit=unit, largest_amount=self.dearest, of_answers=True)

        def in_units(of: Cases, costs: Floats) -> Ints:
            costs /= float(unit)  # in place, as each copy of a column adds to the peak of memory
            costs *= 1 if of.weights is None else of.weights
            return np.rint(costs, out=costs).astype(np.int64)

        own = self._costs(entries["label"], entries["prediction"], meaning) * ~cases.positive
        cases = replace(cases, amounts=in_units(cases, own), scale=scale)
        if meaning.baseline and cases.baseline_right is not None:
            theirs = self._costs(entries["label"], entries[BASELINE_ANSWER], meaning.baseline)
            cases = replace(cases, baseline_amounts=in_units(cases, theirs * ~cases.baseline_right))
        if left_out is None:
            return cases, None
        most = in_units(left_out.cases, np.full(len(left_out.labelled), self.dearest))
        theirs_at_most = None if cases.baseline_amounts is None else most
        gone = replace(left_out.cases, amounts=most, baseline_amounts=theirs_at_most, scale=scale)
        return cases, replace(left_out, cases=gone, amounts=np.full(len(most), np.nan))

    def _unit(self, weight: int) -> Fraction:
        """Return the costs' common measure or, if their sum would not be exact in that, a coarser unit."""
        costs = [Fraction(cost) for row in self._stated.values() for cost in row.values()]
        costs.append(Fraction(repr(self._error)))
        unit = Fraction(1, math.lcm(*(cost.denominator for cost in costs)))
        while 2 * weight * max(costs) > MOST_UNITS * unit:
            unit *= 2
        return unit

    def _costs(self, labels: pl.Series, answers: pl.Series, meaning: Meaning) -> Floats:
        """Return what each entry's answer costs if it is wrong."""
        rows = pl.LazyFrame({"truth": labels, "answer": answers})
        pairs = rows.unique().collect(engine="streaming")
        names = [[meaning.spellings.get(name, name) for name in pair] for pair in pairs.iter_rows()]
        costs = self.among(name for pair in names for name in pair if name is not None)
        each = pl.Series(
            [costs.get(truth, {}).get(answer, self._error) for truth, answer in names], dtype=pl.Float64
        )
        found = rows.join(
            pairs.with_columns(cost=each).lazy(), pairs.columns, how="left", maintain_order="left"
        )
        return (
            found.select(pl.col("cost").fill_null(self._error)).collect(engine="streaming")["cost"].to_numpy()
        )


def answering(config: Config) -> Answering:
    """Return the rule that turns the configured probabilities into an answer."""
    classes, costs = list(classes_in_order(config.data)), ConfusionCosts(config)
    if classes:
        costs.refuse_unknown(classes)
    error = float(config.costs.other_error) if config.costs.confusion else 1.0
    return Answering(classes, config.data.scale == "log", costs.among(classes) or None, error)


def signature_of(cases: Cases) -> int:
    """Return a number that tells sets of rows apart by their confusions, and adds up over their union."""
    if cases.truth is None or cases.predicted is None:
        return 0
    names = cases.truth.values
    keys = cases.truth.codes.astype(np.int64) * len(names) + cases.predicted.codes
    counts, total = cases.count_by(keys, int(keys.max(initial=0)) + 1), 0
    for key in np.flatnonzero(counts).tolist():
        pair = "\0".join(names[code] for code in divmod(key, len(names)))
        total += int(counts[key]) * int.from_bytes(hashlib.sha256(pair.encode()).digest()[:8])
    return total % 2**64
