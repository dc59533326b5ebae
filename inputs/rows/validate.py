"""Validates each batch, and hands its rows to the buffer of their split."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache, partial
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from signoff.inputs.columns.actions import as_actions, codes_of
from signoff.inputs.columns.chances import TopLabel
from signoff.inputs.columns.column import Batch, Column, filtered, length, repeats_of, rows_in
from signoff.inputs.columns.doubles import PROBABILITY_SLACK, Numbers, score_type
from signoff.inputs.columns.grid import snap
from signoff.inputs.columns.groups import MAX_GROUPS, Bands, Combinations
from signoff.inputs.columns.labels import (
    BLANK,
    MAX_LABELS,
    SOFT_LABELS,
    NamedClasses,
    blank_is_a_class,
    classes_in_order,
    one_class_each,
)
from signoff.inputs.columns.roles import BASELINE_ANSWER, CLASS, GROUP, NOT_DUE, TAG, UNPLACED, is_score
from signoff.inputs.columns.texts import NO_VALUE, as_class, as_group, as_hash, as_key, as_name, without
from signoff.inputs.columns.vocabulary import Vocabulary, among, new_dictionary
from signoff.inputs.columns.weights import Strata, check_amounts, check_weights
from signoff.inputs.config.schema import Config
from signoff.inputs.dataset import MISSING_GROUP, ScoreType
from signoff.inputs.messages import FILL_OR_DROP, listed, shown
from signoff.inputs.rows.confusions import answering
from signoff.inputs.rows.merge import RowBuffer, groups_of
from signoff.metrics.core.cases import BY_SCORE, MAX_CASES, Cases, Floats, Mask

_LACKED_IN_SERVICE = ("label", "baseline", BASELINE_ANSWER)
_NOT_KEPT = ("split", "time", "id", "count", "repeats")  # these have done their work once a row is buffered
_Readers: TypeAlias = Callable[[str], Numbers]  # by role
_Values: TypeAlias = dict[str, pl.Series]  # a batch's checked columns by role, with null where one is missing


@dataclass(frozen=True, kw_only=True)
class LabelUse:
    """What a reading makes of the labels."""

    used: Literal["all", "due", "none"] = "all"  # a row whose label is not used is read as having none
    optional: bool = False  # in service: all labels, or any of the baseline's values, may be missing
    by_class: bool = True  # weigh the classes to `prevalence`


class RowValidator:
    """Validates the rows of both splits, which share their codes and their limits."""

    def __init__(
        self, config: Config, labels: LabelUse, spell_group: Callable[[pl.Series], pl.Series] = as_group
    ) -> None:
        self.data = data = config.data
        self.labels = labels
        self.kind, self.by = config.kind, config.by
        self.action_codes = codes_of(config.kind, data.actions)
        stated = config.policy.threshold if config.policy else None
        self.stated_segments = tuple(stated) if isinstance(stated, dict) else None
        time_divides = data.test_from or data.label_delay is not None
        # The roles whose gaps drop no row.
        self.optional_roles = (*config.optional_roles, BASELINE_ANSWER, *(() if time_divides else ("time",)))
        self.grids = {
            "score": data.resolution,
            "baseline": config.baseline.resolution if config.baseline else None,
        }
        self.score_types: set[ScoreType] = set()
        self.bands = {GROUP + name: Bands(edges) for name, edges in (data.bands or {}).items()}
        self.combinations = [(Combinations(name), parts) for name, parts in config.combinations.items()]
        self.group_values = {name: set[str]() for name in (*config.group_columns, *config.combinations)}
        self.unplaced = 0  # rows that were dropped for having no split
        self.weightless = 0  # rows that were left out for a weight of 0
        self.classes = classes_in_order(data)
        self.answering = answering(config)
        # Rows are recognised by what the model gave, which no grid and no cost changes.
        self.probes_scores = bool(data.resolution or config.scores_by_cost)
        self.class_codes = new_dictionary()
        self.named = NamedClasses(data)
        self.top_label = TopLabel() if data.scores_top_label else None
        self.predicted: set[str] = set()  # the classes, in a binary task
        self.vocabularies = {
            role: self._class_vocabulary(blank_is_a_class(data) and role == "label")
            for role in ("label", "prediction", BASELINE_ANSWER)
        }
        for name in config.group_columns:
            self.vocabularies[GROUP + name] = Vocabulary(
                lambda values: spell_group(values).fill_null(MISSING_GROUP),
                new_dictionary(),
                MAX_GROUPS,
                "Put them into fewer groups, or a number into `bands`; "
                "or, if its rows belong together, make it the `cluster`.",
            )

    def _class_vocabulary(self, keeps_blank: bool) -> Vocabulary:
        """Return what codes a column of classes. A word such as NA is a class only if it is named as one."""
        takes_any_class = self.data.prediction and not self.data.scores_top_label
        # A list of classes has no place to name "None", and models do have such a class.
        named = self.named.all | ({"None"} if takes_any_class else set())
        absent = tuple(word for word in NO_VALUE if not word or word not in named)

        def classes(values: pl.Series) -> pl.Series:
            found = as_class(values)
            return without(found.fill_null(BLANK) if keeps_blank else found, absent)

        remedy = f"Check that it is the column of true classes. {SOFT_LABELS}"
        return Vocabulary(classes, self.class_codes, None if takes_any_class else MAX_LABELS, remedy)

    def read(
        self,
        batches: Iterator[list[Batch]],
        buffers: list[RowBuffer],
        whole_column: Callable[[str], Iterator[Column]],
    ) -> None:
        """Validate batches that have a part for each buffer. `whole_column` reads one role again."""

        @cache
        def readers(role: str) -> Numbers:
            return Numbers(role, partial(whole_column, role))

        strata = [Strata(self.data) for _ in buffers]
        for parts in batches:
            for part, buffer, own_strata in zip(parts, buffers, strata, strict=True):
                if length(part):
                    self._add(part, readers, buffer, own_strata)

    def _add(self, batch: Batch, readers: _Readers, buffer: RowBuffer, strata: Strata) -> None:
        weights = self._values("weight", batch["weight"], readers) if "weight" in batch else None
        if weights is not None and not (has_weight := weights.to_numpy() > 0).all():
            weightless = rows_in(batch, ~has_weight)
            self.weightless += weightless
            buffer.records += weightless
            if not has_weight.any():
                return
            batch, weights = filtered(batch, has_weight), weights.filter(has_weight)
        values = self._checked(batch, readers, weights)
        self._refuse_unknown_segments(batch, values)
        self._withhold_labels(batch, values)
        self._add_combinations(batch, values)
        lacking = self._lacking(values)
        if "split" in values:
            self.unplaced += rows_in(batch, values["split"].is_null().to_numpy())
        if (ids := values.get("id")) is not None:
            buffer.add_ids(ids.drop_nulls())
        counts = self._counts(batch, values)
        given_scores = self._work_out_scores(batch, values)
        if self.data.drawn_by and weights is not None:
            strata.check(batch["weight"], weights.to_numpy(), values["score"].to_numpy(), values["label"])
        repeats = repeats_of(batch)
        if repeats is None and (ids is not None or self.probes_scores):  # Spark probes its rows itself
            self._probe(buffer, values | {"score": given_scores}, counts, lacking)
        for role in values.keys() & self.grids:
            values[role] = pl.Series(self._on_grid(values[role].to_numpy(), self.grids[role]))
        buffer.records += length(batch) if repeats is None else int(repeats.sum())
        kept = {role: series for role, series in values.items() if role not in _NOT_KEPT}
        buffer.add(pl.DataFrame(kept), counts, lacking)

    def _checked(self, batch: Batch, readers: _Readers, weights: pl.Series | None) -> _Values:
        """Read each column, and refuse any gap that is not allowed. The weights have been read already."""
        values = {"action": self._actions(batch["action"])} if "action" in batch else {}
        if not self.data.score:
            values["score"] = pl.Series(dtype=pl.Float64).clear(length(batch))
        for role, column in batch.items():
            if role == "action" or (role == "label" and self.labels.used == "none"):
                continue
            values[role] = (
                weights if role == "weight" and weights is not None else self._values(role, column, readers)
            )
            may_lack = self.data.missing != "refuse" or (role in _LACKED_IN_SERVICE and self.labels.optional)
            if values[role].has_nulls() and not may_lack:
                column.refuse(_gaps(values, role), "is missing", self._remedy(role, column))
        return values

    def _refuse_unknown_segments(self, batch: Batch, values: _Values) -> None:
        """Refuse a row that its score must decide, in a segment for which no threshold is stated."""
        if not self.stated_segments:
            return
        role = f"{GROUP}{self.by}"
        unknown = ~among(values[role], self.stated_segments)
        if "action" in values:
            unknown &= (values["action"] == BY_SCORE).to_numpy()
        batch[role].refuse(
            unknown,
            "has a value with no threshold",
            f"The policy has one for {listed(self.stated_segments)}. Correct it, or state one in [policy].",
        )

    def _withhold_labels(self, batch: Batch, values: _Values) -> None:
        """Empty the labels that this reading does not use, and check that those that are due have come."""
        if self.labels.used == "none":
            values["label"] = pl.Series(dtype=self.class_codes).clear(length(batch))
            return
        if self.labels.used == "due" and NOT_DUE in values:
            values["label"] = values["label"].clear(length(batch)).zip_with(values[NOT_DUE], values["label"])
        if self.labels.optional and self.data.missing == "refuse":
            self._refuse_partly_labelled(batch["label"], values)

    def _add_combinations(self, batch: Batch, values: _Values) -> None:
        """Add the group columns that are made of others, and note the values of every group column."""
        for each, parts in self.combinations:
            source = batch[GROUP + parts[0]].origins[0].name
            values[GROUP + each.name] = each.code([values[GROUP + name] for name in parts], source)
        for name, seen in self.group_values.items():
            seen.update(value for value in values[GROUP + name].unique() if value != MISSING_GROUP)

    def _lacking(self, values: _Values) -> Mask:
        """Say which rows are left out for lacking a value other than their label."""
        lacking = np.zeros(len(values["label"]), bool)
        for role, series in values.items():
            if series.has_nulls() and role not in (*self.optional_roles, "label"):
                lacking |= _gaps(values, role).to_numpy()
        if UNPLACED in values:
            lacking |= values[UNPLACED].to_numpy()
        return lacking

    def _counts(self, batch: Batch, values: _Values) -> Floats | None:
        """Return how many cases each entry stands for, or None if each is one."""
        counts = values["count"].fill_null(1).to_numpy() if "count" in values else None
        if counts is not None and "id" in values and self.data.weight is None:
            batch["count"].refuse(
                counts > 1,
                "is above 1, although an id names one case",
                "If it is a sampling weight, give it as `weight`. "
                "If it counts cases, add weight = false to [data].",
            )
        if "repeats" not in values:
            return counts
        return np.asarray(values["repeats"].to_numpy() * (1.0 if counts is None else counts))

    def _work_out_scores(self, batch: Batch, values: _Values) -> pl.Series:
        """Put the scores that are judged into `values`, and return those by which the rows are recognised.

        The two differ only where the score is an expected cost.
        """
        if BASELINE_ANSWER in values and "baseline" not in values:  # it always answers, so all its rows tie
            values["baseline"] = pl.zeros(length(batch), eager=True)
        if self.classes and "score" not in values:  # Spark finds the answers itself
            given = np.stack([values.pop(CLASS + name).to_numpy() for name in self.classes.values()])
            values |= self._answered(given, batch)
            if self.answering.costs:
                return pl.Series(given.max(0))
        elif "score" not in values:
            values["score"] = pl.zeros(length(batch), eager=True)
        elif self.top_label:
            values["score"] = self._of_positive(
                self.top_label, batch["score"], values["score"], values.pop("prediction")
            )
        return values["score"]

    def cases(self, batch: Batch, numbers: Numbers | None) -> tuple[Cases, Mask]:
        """Return a binary task's checked rows as its policy needs them, and which of them have a label."""
        scores = numbers.read(batch["score"]) if numbers else np.full(length(batch), np.nan)
        if self.top_label:
            predictions = self.vocabularies["prediction"].code(batch["prediction"])
            scores = self._of_positive(
                self.top_label, batch["score"], pl.Series(scores), predictions
            ).to_numpy()
        labels = self.vocabularies["label"].code(one_class_each(batch["label"], self.data))
        positives = tuple(filter(self.named.is_positive, self.vocabularies["label"].seen))
        cases = Cases(self._on_grid(scores, self.data.resolution), among(labels, positives))
        if "action" in batch:
            actions = as_actions(batch["action"].values, self.action_codes)
            cases = replace(cases, actions=actions.fill_null(BY_SCORE).to_numpy())
        if self.by:
            coded = self.vocabularies[GROUP + self.by].code(batch[GROUP + self.by])
            cases = replace(cases, segments=groups_of(coded.to_frame(GROUP + self.by))[self.by])
        return cases, labels.is_not_null().to_numpy()

    def is_ignored(self, labels: Column) -> Mask:
        if not self.data.ignore:
            return np.zeros(len(labels.places), bool)
        return self.named.among_ignored(one_class_each(labels, self.data).values)

    def _refuse_partly_labelled(self, column: Column, values: _Values) -> None:
        """Refuse a period in which some of the labels that are due have come and others have not."""
        lacking = values["label"].is_null()
        late = lacking & ~values[NOT_DUE] if NOT_DUE in values else lacking
        if late.any() and not lacking.all():
            waiting = " If labels take time to come, set `label_delay`." * (self.data.label_delay is None)
            raise column.fault(late, "is missing", self._remedy("label", column) + waiting)

    def _actions(self, column: Column) -> pl.Series:
        found = as_actions(column.values, self.action_codes)
        words = [word for word, code in self.action_codes.items() if code != BY_SCORE]
        remedy = f"The actions are {listed(words)}. Give other words as `actions` in [data]."
        if self.kind == "threshold":
            remedy += " A review also needs its cost, as `abstain` in [costs]."
        column.refuse(found.is_null(), "has an unknown action", remedy)
        if not self.data.score and self.data.missing == "refuse":
            remedy = (
                'With no score, every row needs an action. Fill it in, or set missing = "drop" in [data].'
            )
            column.refuse(found == BY_SCORE, "is missing", remedy)
        return found

    def _probe(self, buffer: RowBuffer, values: _Values, counts: Floats | None, lacking: Mask) -> None:
        """Hash what identifies the cases and is not kept: their ids, and their scores before the grid."""
        is_case = ~lacking & values["label"].is_not_null().to_numpy()
        if counts is not None:
            is_case &= counts > 0
        if "id" in values:
            labels = values["label"].filter(is_case) if self.data.task == "binary" else None
            buffer.id_prober.add(values["id"].filter(is_case), labels)
        if self.probes_scores:
            is_scored = is_case & values["score"].is_not_null().to_numpy()
            each = None if counts is None else counts[is_scored].astype(np.int64)
            buffer.score_prober.add(values["score"].to_numpy()[is_scored], each)

    def _values(self, role: str, column: Column, readers: _Readers) -> pl.Series:
        """Return a column's checked values, with null where one is missing."""
        if role in self.bands:
            return self.bands[role].code(readers(role).read(column))
        if role in self.vocabularies:
            return self.vocabularies[role].code(column)
        if role in ("split", "time") or role.startswith(TAG):  # read as the rows were divided
            return column.values
        if role == "id":
            return as_key(column.values)
        if role == "cluster":
            return as_hash(column.values)
        numbers = readers(role).read(column)
        if role == "count":
            column.refuse(
                (numbers < 0) | (numbers > MAX_CASES) | (np.floor(numbers) < numbers),
                f"is not a whole number from 0 to {MAX_CASES:,}",
                "A count says how many cases a row stands for. Give a weight as `weight`.",
            )
        if role == "weight":
            check_weights(column, numbers, self.data)
        if role == "amount":
            check_amounts(column, numbers)
        if is_score(role):
            self._check_scale(role, column, numbers)
        if is_score(role) and role != "baseline":
            worked_out = self.top_label or self.data.scale == "log" or self.answering.costs
            self.score_types.add("float64" if worked_out else score_type(column.values.dtype))
        return pl.Series(numbers, nan_to_null=bool(np.isnan(numbers).any()))

    def _check_scale(self, role: str, column: Column, numbers: Floats) -> None:
        if self.data.scale == "log" and role.startswith(CLASS):
            column.refuse(numbers == np.inf, "is not a logit or a log-probability", "Correct it.")
            return
        if role == "score" and self.top_label:
            other_way = ": with `prediction`, it is the probability of the predicted class."
        elif role.startswith(CLASS):
            other_way = '. For logits or log-probabilities, set scale = "log" in [data].'
        elif self.classes or self.data.scale == "probability":
            other_way = "." if self.classes else ', or remove scale = "probability".'
        else:
            return
        outside = (numbers < -PROBABILITY_SLACK) | (numbers > 1 + PROBABILITY_SLACK)
        column.refuse(outside, "is not a probability", f"Give values from 0 to 1{other_way}")

    def _answered(self, given: Floats, batch: Batch) -> _Values:
        """Return the answers and their scores, from a row of probabilities for each class."""
        if self.data.scale == "log":
            batch[CLASS + next(iter(self.classes.values()))].refuse(
                given.max(0) == -np.inf,
                "is minus infinity, as is every other class",
                "Give some class a chance.",
            )
        answers, scores = self.answering.answer(given)
        names = pl.Series(list(self.classes)).cast(self.class_codes)
        return {"score": pl.Series(scores), "prediction": names.gather(answers)}

    def _of_positive(
        self, top_label: TopLabel, column: Column, scores: pl.Series, predictions: pl.Series
    ) -> pl.Series:
        self.predicted.update(predictions.unique().drop_nulls())
        positive = among(predictions, tuple(filter(self.named.is_positive, self.predicted)))
        answered = predictions.is_not_null().to_numpy()
        return pl.Series(top_label.of_positive(column, scores.to_numpy(), positive, answered))

    def _on_grid(self, scores: Floats, resolution: Decimal | None) -> Floats:
        if resolution:
            scores = snap(scores, resolution, self.data.direction)
        return scores if scores.all() else scores + 0.0  # -0.0 is 0.0

    def _remedy(self, role: str, column: Column) -> str:
        if role in self.optional_roles:
            return 'Fill it in, or set missing = "drop" in [data] to judge such rows without it.'
        remedy = FILL_OR_DROP
        if role == "label" and self.data.task == "binary" and as_name(column.values).has_nulls():
            remedy += ' If a blank means negative, add "" to `negative`.'
        if role == "label":
            remedy += ' Only if a random draw decided which rows got a label, set missing = "random".'
        if role in ("label", "prediction") and not self.data.correct:
            words = as_name(column.values.unique()).drop_nulls()
            if word := words.filter(words.is_in(NO_VALUE)).min():
                how = "name it in `positive` or `negative`" if self.data.task == "binary" else "rename it"
                return f"{remedy} If {shown(word)} is a class, {how}."
        return remedy


def _gaps(values: _Values, role: str) -> pl.Series:
    """Say which rows lack a value that they need. One that has an action needs no score."""
    lacks = values[role].is_null()
    return lacks & (values["action"] == BY_SCORE) if role == "score" and "action" in values else lacks
