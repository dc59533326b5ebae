"""Makes test rows of the drawn rows and their labels, and counts the pool that they were drawn from."""

import hashlib
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from signoff.errors import ConfigError, DataError
from signoff.inputs.config.data import Data
from signoff.inputs.config.schema import ANY_TARGET, Config
from signoff.inputs.dataset import Dataset, Split
from signoff.inputs.formats.sources import Held
from signoff.inputs.messages import listed
from signoff.inputs.rows.any_target import AnyTarget
from signoff.inputs.rows.reader import Reading
from signoff.inputs.rows.sheets import Tagged
from signoff.inputs.rows.validate import LabelUse
from signoff.inputs.rows.weighing import weighed
from signoff.metrics.bounds.sample import ClusterTally, tally_clusters
from signoff.metrics.bounds.strata import stand_for
from signoff.metrics.core.cells import Action, Cell
from signoff.metrics.core.policy import Policy
from signoff.metrics.draw.beliefs import by_class
from signoff.phrases import counted
from signoff.report.intake.labels import WEIGHT, Labelling
from signoff.report.intake.sample_file import sheet_name
from signoff.report.study.designing import digest_of, settled
from signoff.report.study.draw import AGAIN, Drawn, DrawnRows, InPool, PoolCounts, Round, SampleDesign

_LABEL_DIGITS = 3


def refuse_changes(design: SampleDesign, config: Config, validation: Split | None) -> None:
    """Refuse whatever has changed for one target since its design was frozen, the pool aside."""
    if (design.model, design.version) != (config.model.name, config.model.version):
        raise ConfigError(
            f"The sample was drawn for {design.model} {design.version}, not for this version. {AGAIN}"
        )
    now = settled(config, has_validation=design.validation is not None)
    if changed := [name for name in now | design.settings if now.get(name) != design.settings.get(name)]:
        raise ConfigError(f"The {changed[0]} changed after the sample was drawn. {AGAIN}")
    if digest_of(validation, config) != design.validation:
        raise DataError(f"The validation rows changed after the sample was drawn. {AGAIN}")


def drawn_rows(
    labelling: Labelling, target: str | None, config: Config, validation: Dataset | None
) -> DrawnRows:
    """Return one target's labelled rows as test rows beside any validation rows, or else as the only rows."""
    design = labelling.sample.design
    if design and target in design.parts:
        refuse_changes(design.parts[target], config, validation.first if validation else None)
    return _Judged(labelling, target, config).rows(validation, ())


def joint_rows(labelling: Labelling, config: Config, targets: Sequence[tuple[Config, Policy]]) -> DrawnRows:
    """Return the labelled rows of all targets as one."""
    judged = _Judged(labelling, ANY_TARGET, config)
    refuse_changes(judged.design, config, None)
    return judged.rows(None, targets)


class _Judged:
    """One target's part in the rows that were drawn by some look."""

    def __init__(self, labelling: Labelling, target: str | None, config: Config) -> None:
        self._labelling, self._target, self._config = labelling, target, config
        self._draw, self._look = labelling.draw, labelling.sample.look
        self.design, self._pool = self._draw.design.led_by(target), self._draw.pools[target]
        self._strata, self._drawn = self._draw.strata[target], self._draw.drawn_by(self._look)
        self._at_worst = ~self._pool.complete & (config.data.missing == "drop")

    def rows(self, validation: Dataset | None, targets: Sequence[tuple[Config, Policy]]) -> DrawnRows:
        labelling, pool = self._labelling, self._pool
        # All targets as one have no sheet of their own, so the first target's stands for it.
        returned = labelling.returned(next(iter(labelling.sources.targets)) if targets else self._target)
        answers = returned.among(self._drawn)
        if answers.is_blank.all():
            raise DataError(
                f"{returned.name}: no row of {sheet_name(1)} has a label yet. Fill it in, and run again."
            )
        labelled = self._read(returned.name, validation, targets)
        split = labelled.first
        counts = PoolCounts(
            drawn=Drawn(
                design=self.design,
                batches=tuple(self._round(split, look) for look in range(1, self._look + 1)),
                set_aside=int(pool.complete.sum() - self._draw.in_use.sum()),
                dropped=len(pool.complete) - self.design.pool_rows,
                rated=int(answers.is_rated.sum()),
                agreed=int(answers.is_agreed.sum()),
            ),
            whole=self._in_pool(split, None),
            groups={
                column: {value: self._in_pool(split, (column, value)) for value in values.values}
                for column, values in split.cases.groups.items()
            },
            probe=pool.probe(),
            open_rows=answers.open_rows(pool.take(self._drawn)["id"].values),
        )
        test = split if self.design.plan.weighing else self._weighed_by_stratum(split, counts)
        test = replace(test, records=counts.drawn.asked, dropped=0, ignored=0, tags={})
        notes = [*validation.notes] if validation else []
        if gaps := counts.drawn.dropped:
            notes.append(f"{pool.name}: {counted(gaps, 'row')} with a missing value left out.")
        if unused := len(answers.unknown):
            notes.append(
                f"{returned.name}: {counted(unused, 'label')} on rows that were not drawn had no part."
            )
        known = replace(validation, test=test) if validation else replace(labelled, first=test)
        whole = replace(
            known,
            files=(*known.files, *labelling.sources.files, *returned.files),
            group_values={
                column: values | set(pool.cases.groups[column].values)
                for column, values in known.group_values.items()
            },
            notes=tuple(notes),
            timing=None,
        )
        return DrawnRows(**{each.name: getattr(whole, each.name) for each in fields(whole)}, pool=counts)

    def _read(
        self, name: str, validation: Dataset | None, targets: Sequence[tuple[Config, Policy]]
    ) -> Dataset:
        """Read the drawn rows with the classes of any validation rows, so that no slip passes for one."""
        data, draw, rows, weights = self._config.data, self._draw, self._drawn, None
        # The keys that describe the validation rows do not apply, and a row with no label is the worst case.
        keys: dict[str, Any] = dict.fromkeys(
            ("weight", "max_weight", "drawn_by", "prevalence", "time", "label_delay")
        )
        # `ignore` and `missing_values` have been applied, and the clusters are now numbers of our own.
        keys |= {"missing": "drop", "ignore": None, "missing_values": None}
        if self.design.plan.weighing:
            rows = rows | (self._at_worst & ~draw.is_aside)  # a row that lacks a value stands for itself
            weights = np.where(self._drawn[rows], 1 / draw.chances(self._look)(rows), 1)
            # The cap keeps equal weights from being taken for none. The bounds take theirs from the strata.
            keys |= {"weight": WEIGHT, "max_weight": float(weights.max()) + 1}
        if validation and validation.positive:
            keys["positive"] = data.positive or validation.positive
            keys["negative"] = data.negative or validation.negatives or None
        config = self._config.with_data(**keys)
        each = [(own.with_data(ignore=None), rule) for own, rule in targets]
        held = Held(name, self._labelling.batch(self._target, rows, weights))
        source = Tagged(held, {"stratum": self._strata[rows], "look": draw.looks[rows]})
        together = AnyTarget(config, each) if each else None
        try:
            return Reading(
                [source], config, LabelUse(optional=True, by_class=False), together=together
            ).dataset()
        except DataError as error:
            if not (validation and validation.positive):
                raise
            known = listed([validation.positive, *validation.negatives])
            cause = str(error).rpartition(". ")[0]
            raise DataError(
                f"{cause}. Write each label as the validation rows do ({known}), or leave it empty."
            ) from None

    def _weighed_by_stratum(self, split: Split, counts: PoolCounts) -> Split:
        """Return the labelled rows, each weighing as many rows of the pool as it stands for."""
        weights = stand_for(counts.strata(counts.whole))[split.tags["stratum"]]
        data = Data(direction=self._config.data.direction)
        cases = weighed(split.cases, weights, None, data=data, largest_amount=0, name="")
        assert cases.scale
        return replace(split, cases=replace(cases, scale=replace(cases.scale, only_seen=())), left_out=None)

    def _in_pool(self, labelled: Split, group: tuple[str, str] | None) -> InPool:
        """Count the pool by stratum, or only its rows that have one value in a column."""
        pool, size, members = self._pool, len(self.design.plan.layout), np.arange(len(labelled.cases.scores))
        in_use, drawn, at_worst = self._draw.in_use, self._drawn, self._at_worst
        if group:
            among = pool.cases.groups[group[0]].has(group[1])
            in_use, drawn, at_worst = in_use & among, drawn & among, at_worst & among
            members = members[labelled.cases.groups[group[0]].has(group[1])]
        strata = self._strata[in_use]
        rows, asked = (np.bincount(each, minlength=size) for each in (strata, self._strata[drawn]))
        labels = by_class(
            labelled.cases.take(members), labelled.tags["stratum"][members], size, weighted=False
        )
        counts = np.column_stack([rows, *labels, asked - labels.sum(axis=0)]).astype(np.int64)
        if pool.clusters is None:
            return InPool(counts=counts, undrawable=0 if self.design.plan.weighing else int(at_worst.sum()))
        clusters = pool.clusters[in_use]

        def by_action(actions: list[int]) -> ClusterTally:
            return tally_clusters(clusters, np.array(actions, np.int8)[strata], None, len(Action))

        return InPool(counts=counts, undrawable=0, clusters=by_action)

    def _round(self, labelled: Split, look: int) -> Round:
        own = labelled.cases.take(np.flatnonzero(labelled.tags["look"] == look))
        positives = np.sort(np.repeat(own.scores, own.each * own.positive))
        return Round(
            asked=int((self._draw.looks == look).sum()),
            cells=tuple(own.count_by(self.design.plan.layout.policy.cells(own), len(Cell)).tolist()),
            labels=hashlib.sha256(positives.data).hexdigest()[:_LABEL_DIGITS],
        )
