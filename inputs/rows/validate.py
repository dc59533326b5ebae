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
from signoff.inputs.columns.column import Batch, Column, length, rows_in
from signoff.inputs.columns.doubles import PROBABILITY_SLACK, Numbers, ScoreType, score_type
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
from signoff.inputs.dataset import MISSING_GROUP
from signoff.inputs.messages import listed, shown
from signoff.inputs.rows.confusions import answering
from signoff.inputs.rows.merge import RowBuffer, groups_of
from signoff.metrics.core.cases import BY_SCORE, MAX_CASES, Cases, Floats, Mask

_LACKED_IN_SERVICE = ("label", "baseline", BASELINE_ANSWER)
_Readers: TypeAlias = Callable[[str], Numbers]  # by role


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
        self.stated_groups = tuple(stated) if isinstance(stated, dict) else None
        time_divides = data.test_from or data.label_delay is not None
        # The roles whose gaps drop no row.
        self.optional = (*config.optional_roles, BASELINE_ANSWER, *(() if time_divides else ("time",)))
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
        # A list of classes has no place to name "None", and models do have such a class.
        self.named, any_classes = NamedClasses(data), data.prediction and not data.scores_top_label
        named = self.named.all | ({"None"} if any_classes else set())
        absent = tuple(word for word in NO_VALUE if not word or word not in named)
        limit = None if any_classes else MAX_LABELS
        self.top_label = TopLabel() if data.scores_top_label else None
        self.predicted: set[str] = set()  # the classes, in a binary task

        def classes(role: str, values: pl.Series) -> pl.Series:
            found = as_class(values)
            return without(
                found.fill_null(BLANK) if role == "label" and blank_is_a_class(data) else found, absent
            )

        self.vocabularies = {
            role: Vocabulary(
                partial(classes, role),
                self.class_codes,
                limit,
                f"Check that it is the column of true classes. {SOFT_LABELS}",
            )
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
        if weights is not None and not (kept := weights.to_numpy() > 0).all():
            weightless = rows_in(batch, ~kept)
            self.weightless += weightless
            buffer.records += weightless
            if not kept.any():
                return
            batch, weights = (
                {role: column.filter(kept) for role, column in batch.items()},
                weights.filter(kept),
            )
        values: dict[str, pl.Series] = {}
        ruled = None
        if "action" in batch:
            values["action"] = self._actions(batch["action"])
            ruled = values["action"] != BY_SCORE
        if not self.data.score:
            values["score"] = pl.Series(dtype=pl.Float64).clear(length(batch))

        def gaps(role: str) -> pl.Series:
            """Say which rows lack a value that they need. One that has an action needs no score."""
            lacks = values[role].is_null()
            return lacks & ~ruled if role == "score" and ruled is not None else lacks

        for role, column in batch.items():
            if role == "action":
                continue
            if role == "label" and self.labels.used == "none":
                continue
            values[role] = (
                weights if role == "weight" and weights is not None else self._values(role, column, readers)
            )
            may_lack = self.data.missing != "refuse" or (role in _LACKED_IN_SERVICE and self.labels.optional)
            if values[role].has_nulls() and not may_lack:
                column.refuse(gaps(role), "is missing", self._remedy(role, column))
        if self.stated_groups:
            unknown = ~among(values[f"{GROUP}{self.by}"], self.stated_groups)
            batch[f"{GROUP}{self.by}"].refuse(
                unknown if ruled is None else unknown & ~ruled.to_numpy(),
                "has a value with no threshold",
                f"The policy has one for {listed(self.stated_groups)}. Correct it, or state one in [policy].",
            )
        if self.labels.used != "all":
            no_labels = pl.Series(dtype=self.class_codes).clear(length(batch))
            if self.labels.used == "none":
                values["label"] = no_labels
            elif NOT_DUE in values:
                values["label"] = no_labels.zip_with(values[NOT_DUE], values["label"])
        if self.labels.optional and self.labels.used != "none" and self.data.missing == "refuse":
            self._refuse_partly_labelled(batch["label"], values)
        for each, parts in self.combinations:
            source = batch[GROUP + parts[0]].origins[0].name
            values[GROUP + each.name] = each.code([values[GROUP + name] for name in parts], source)
        for name, seen in self.group_values.items():
            seen.update(value for value in values[GROUP + name].unique() if value != MISSING_GROUP)
        # Spark sends each distinct row once, with how often it occurs.
        repeats = values.pop("repeats").to_numpy() if "repeats" in values else None
        missing = np.zeros(len(values["label"]), bool)  # a value other than the label
        for role, series in values.items():
            if series.has_nulls() and role not in (*self.optional, "label"):
                missing |= gaps(role).to_numpy()
        if UNPLACED in values:
            missing |= values[UNPLACED].to_numpy()
        if "split" in values:
            unplaced = values.pop("split").is_null().to_numpy()
            self.unplaced += int(unplaced.sum() if repeats is None else repeats[unplaced].sum())
        values.pop("time", None)
        ids = values.pop("id", None)
        if ids is not None:
            buffer.add_ids(ids.drop_nulls())
        counts = values.pop("count").fill_null(1).to_numpy() if "count" in values else None
        if counts is not None and ids is not None and self.data.weight is None:
            batch["count"].refuse(
                counts > 1,
                "is above 1, although an id names one case",
                "If it is a sampling weight, give it as `weight`. "
                "If it counts cases, add weight = false to [data].",
            )
        if repeats is not None:
            counts = repeats * (1.0 if counts is None else counts)
        as_given = None
        if BASELINE_ANSWER in values and "baseline" not in values:  # it always answers, so all its rows tie
            values["baseline"] = pl.zeros(len(missing), eager=True)
        if self.classes and "score" not in values:  # Spark finds the answers itself
            given = np.stack([values.pop(CLASS + name).to_numpy() for name in self.classes.values()])
            values |= self._answered(given, batch)
            as_given = given.max(0) if self.answering.costs else None
        elif "score" not in values:
            values["score"] = pl.zeros(len(missing), eager=True)
        elif self.top_label:
            values["score"] = self._of_positive(
                self.top_label, batch["score"], values["score"], values.pop("prediction")
            )
        if self.data.drawn_by and "weight" in batch:
            strata.check(
                batch["weight"], values["weight"].to_numpy(), values["score"].to_numpy(), values["label"]
            )
        if repeats is None and (ids is not None or self.probes_scores):  # Spark probes its rows itself
            is_case = ~missing & values["label"].is_not_null().to_numpy()
            probed = values if as_given is None else values | {"score": pl.Series(as_given)}
            self._probe(buffer, ids, probed, counts, is_case if counts is None else is_case & (counts > 0))
        for role in values.keys() & self.grids:
            values[role] = pl.Series(self._on_grid(values[role].to_numpy(), self.grids[role]))
        buffer.records += len(missing) if repeats is None else int(repeats.sum())
        buffer.add(pl.DataFrame(values), counts, missing)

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

    def _refuse_partly_labelled(self, column: Column, values: dict[str, pl.Series]) -> None:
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

    def _probe(
        self,
        buffer: RowBuffer,
        ids: pl.Series | None,
        values: dict[str, pl.Series],
        counts: Floats | None,
        kept: Mask,
    ) -> None:
        """Hash what identifies the rows and is not kept: their ids, and their scores before the grid."""
        if ids is not None:
            labels = values["label"].filter(kept) if self.data.task == "binary" else None
            buffer.id_prober.add(ids.filter(kept), labels)
        if self.probes_scores:
            kept = kept & values["score"].is_not_null().to_numpy()
            each = None if counts is None else counts[kept].astype(np.int64)
            buffer.score_prober.add(values["score"].to_numpy()[kept], each)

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

    def _answered(self, given: Floats, batch: Batch) -> dict[str, pl.Series]:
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
        remedy = 'Fill it in, or set missing = "drop" in [data] to count each such row as the worst case.'
        if role in self.optional:
            return 'Fill it in, or set missing = "drop" in [data] to judge such rows without it.'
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
