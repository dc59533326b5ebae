"""`signoff.sample`: which rows of a pool to label."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from signoff.errors import ConfigError
from signoff.inputs.config.schema import ANY_TARGET, Config
from signoff.metrics.core.cases import Mask
from signoff.metrics.draw.allocation import LIKELY
from signoff.metrics.draw.planning import LabelForecast
from signoff.metrics.gates.tries import stricter_after
from signoff.report.intake.before_draw import designed
from signoff.report.intake.drawn_rows import refuse_changes
from signoff.report.intake.labels import Labelling, OpenRows, all_open_rows, answer_marks
from signoff.report.intake.pool import NO_POOL, Draw, FirstRows, Pools, first_sheet, sheet_order
from signoff.report.intake.run import Configured, prepared, runs_from, sources_of, with_defaults
from signoff.report.intake.sample_file import SampleFile, sheet
from signoff.report.ledger.book import enter_draw, has_judged_another_draw, judged_against, runs_in
from signoff.report.ledger.entry import SampleMark
from signoff.report.ledger.past import not_passed_by
from signoff.report.render.markup import collected_lines, terms_of
from signoff.report.render.messages import Messages, Wording, module
from signoff.report.running import record_of
from signoff.report.study import sign_off
from signoff.report.study.choose import Prospect
from signoff.report.study.draw import FirstSheet, SampleDesign
from signoff.report.study.judgement import UnderSettings
from signoff.report.study.record import Record
from signoff.report.text import beside_labels


@dataclass(frozen=True)
class Sheet:
    ids: pl.Series  # as the pool has them
    content: bytes


@dataclass(frozen=True, kw_only=True)
class _Stated(UnderSettings):
    """Stands for a judgement in the phrases that need only its settings."""

    settings: Config


@dataclass(frozen=True, kw_only=True)
class Sample(SampleFile):
    """The rows to label in one round. Give it to `evaluate` as `sample`."""

    config: Config = field(repr=False)
    draft: Record | None = field(repr=False, default=None)  # the policy on any validation rows
    rounds: Mapping[int, Sheet] = field(repr=False)  # by look
    pool_rows: int
    dropped: int = 0  # rows of the pool with a missing value, which could not be drawn
    over_budget: int = 0  # rows that were drawn, and are on no sheet
    is_spent: bool = False  # another sample from this pool has been judged

    @property
    def ids(self) -> list[Any]:
        """Return the ids of the rows that this round adds, in a random order and as the pool has them."""
        return self.rounds[self.look].ids.to_list()

    @property
    def forecast(self) -> LabelForecast | None:
        return self.design.plan.forecast if self.design else None

    @property
    def chance(self) -> float | None:
        """Return the best guess at the chance of passing. It is None if nothing can be said."""
        return self.forecast.best_guess if self.forecast else None

    @property
    def chance_between(self) -> tuple[float, float] | None:
        """Return that chance for the worst and the best model that the validation rows leave plausible."""
        return self.forecast.between if self.forecast and not self.forecast.is_guessed else None

    @property
    def can_settle(self) -> bool:
        """Return False if these labels would probably leave a gate unmet, even for the best such model."""
        return self.forecast is None or (self.forecast.can_settle and not self.lacks_cases)

    @property
    def lacks_cases(self) -> bool:
        """Say whether a pass is unlikely, as the validation rows have no case that some gate is about."""
        gates = [gate for f in self.draft.findings for gate in f.gates] if self.draft else []
        is_undefined = any(gate.is_missed and gate.bound is None for gate in gates)
        return is_undefined and self.forecast is not None and (self.forecast.chance or 0) < LIKELY

    def next(self) -> "Sample":
        """Return the following round, after an inconclusive one."""
        if self.design is None:
            raise ConfigError(
                'These rows choose the policy. Call sample again, with their "labels" beside the pool.'
            )
        if self.look + 1 not in self.rounds:
            raise ConfigError(
                "Every planned look has been taken, and no more were drawn: "
                "draw from a new pool, and plan top-ups beforehand with looks in [bounds]."
            )
        return replace(self, look=self.look + 1)

    def lines(self, sheet: str | None = None) -> list[tuple[str, str]]:
        """Return what the command prints, as labelled lines. `sheet` is the path of this round's sheet."""
        targets = []
        for name, config in self.config.by_target().items() or [(None, self.config)]:
            names = {"ANY_TARGET": ANY_TARGET, "r": {"part_of": None}, "f": _Stated(settings=config)}
            names["t"] = terms_of(config)
            targets.append({"name": name, "settings": config, "say": module("messages/say.j2", names)})
        drafts = [Messages(self.draft, f).names for f in self.draft.findings] if self.draft else []
        together = Wording(self.draft).names.get("together") if self.draft else None
        every = {"sample": self, "sheet": sheet, "targets": targets, "drafts": drafts, "together": together}
        return collected_lines(lambda line: module("documents/sample.j2", every | {"line": line}))

    def __str__(self) -> str:
        return beside_labels(self.lines())


def sample(
    data: Mapping[str, Any] | None = None,
    config: Config | Mapping[str, Any] | str | os.PathLike[str] | None = None,
    *,
    seed: int = 0,
    ledger: str | os.PathLike[str] | None = None,
    progress: Callable[[str], None] = lambda step: None,
) -> Sample:
    """Freeze a policy, and draw the rows of a pool whose labels will judge it.

    If no policy is stated and there are no validation rows, the result has the `look` 0, and its rows will
    choose the policy. Call this again with their labels, and with the same seed.

    Parameters
    ----------
    data
        `{"pool": ...}`, with any `"validation"` rows, or with the `"labels"` of look 0. Each is as `evaluate`
        takes it. By default they are as configured.
    config
        As for `evaluate`. It must name the `id` column.
    seed
        The same seed gives the same draw.
    ledger
        The file in which to record the draw.
    progress
        Called with the name of each step.
    """
    drawing, path = Drawing(config, data, progress), Path(ledger) if ledger else None
    first = drawing.first_sheet(seed)
    if first and drawing.sources.given.get("labels") is None:
        return drawing.awaiting(first)
    return drawing.entered(drawing.new(seed, first, path), path)


class Drawing:
    """The settings and the rows of a draw, each read once."""

    def __init__(self, config: Any, data: Mapping[str, Any] | None, progress: Callable[[str], None]) -> None:
        if data is not None and not (isinstance(data, Mapping) and "pool" in data):
            raise ConfigError('Give the rows as {"pool": ...}, with any "validation" rows beside it.')
        configured = Configured.of(with_defaults(config))
        sources = sources_of(configured.settings, configured.base, data, progress)
        if sources is None:
            raise ConfigError(NO_POOL)
        self.sources, self.config = sources, sources.config
        self._configured = replace(configured, settings=sources.config)
        each_target = map(prepared, self._configured.by_target())
        self._stated = [(settings, frozen.policy if frozen else None) for settings, frozen, _ in each_target]
        self._drafts: dict[FirstSheet | None, tuple[Labelling | None, list[sign_off.SignOffRun]]] = {}
        self._draw: Draw | None = None

    def first_sheet(self, seed: int) -> FirstSheet | None:
        """Return the sheet that must be labelled before a test can be drawn, if there is one."""
        is_number = isinstance(seed, Real) and not isinstance(seed, bool)
        if not (is_number and 0 <= seed < 2**63 and seed == int(seed)):
            raise ConfigError(f"The seed is {seed!r}. Give a whole number from 0.")
        # Its labels may have been used to state a threshold, so its rows must still stay out of the test.
        came_back = self.sources.given.get("labels") is not None and not self.sources.has_validation
        return first_sheet(self.sources, int(seed)) if self.needs_first_sheet or came_back else None

    @property
    def needs_first_sheet(self) -> bool:
        is_stated = all(
            own.fixes_policy and not (own.baseline and own.baseline.threshold is None)
            for own, _ in self._stated
        )
        return not (is_stated or self.sources.has_validation)

    def awaiting(self, first: FirstSheet) -> Sample:
        rows = FirstRows(self.sources, first)
        return self._sample(rows.pools, {0: rows.drawn}, look=0, design=None, first=first)

    def new(self, seed: int, first: FirstSheet | None, ledger: Path | None) -> SampleDesign:
        """Plan a draw for the error level of its last look, given this version's tries that did not pass."""
        not_passed = not_passed_by(self.config.model, runs_in(ledger)) if ledger and ledger.exists() else 0
        looks, (labelling, drafts) = self.config.bounds.looks, self._validation(first)
        stricter = stricter_after(not_passed + looks - 1, looks)
        design = designed(self.sources, self._stated, drafts, labelling, seed=int(seed), stricter=stricter)
        if not self._applied(design).on_sheet(1).any():
            raise ConfigError("The budget is so small that no row was drawn. Raise it, or remove it.")
        return design

    def refuse_changes(self, design: SampleDesign) -> None:
        drafts, parts = self._validation(design.first)[1], design.parts
        if (joint := self.config.together()) and ANY_TARGET in parts:
            refuse_changes(parts[ANY_TARGET], joint, None)
        for at, name in enumerate(self.sources.targets):
            if name in parts:
                refuse_changes(parts[name], self._stated[at][0], drafts[at].dataset.first if drafts else None)
        self._applied(design).refuse_another_pool()

    def first_round(self, design: SampleDesign) -> Sample:
        """Return what a design draws from the pool as it is now, whatever else has changed."""
        draw = self._applied(design)
        rows = {look: draw.on_sheet(look) for look in range(1, len(design.plan.chances) + 1)}
        over_budget = int(np.count_nonzero(draw.looks) - draw.asked.sum())
        return self._sample(draw.pools, rows, look=1, design=design, over_budget=over_budget)

    def entered(self, design: SampleDesign, ledger: Path | None) -> Sample:
        """Return the first round of a design, and enter the design in any ledger."""
        mark, parts, draft = SampleMark(design=design.digest), design.parts, None
        counted = [
            sign_off.count(
                replace(run, prospect=Prospect(rows=parts[run.target].test_worth), chosen_at=design.stricter)
            )
            for run in self._validation(design.first)[1]
        ]
        if counted:
            with judged_against(ledger, counted, mark) as (findings, joint):
                draft = record_of(self._configured, findings=findings, joint=joint)
        elif ledger:
            enter_draw(ledger, self.config.model, mark)
        probe = self._applied(design).pool.probe
        is_spent = bool(
            ledger
            and not self.config.data.reuse_reason
            and has_judged_another_draw(ledger, self.config.model, design.digest, probe)
        )
        return replace(self.first_round(design), draft=draft, is_spent=is_spent)

    def progress_of(self, sample: SampleFile) -> tuple[OpenRows, int]:
        """Return the ids that are still open in a draw, and how many of its labels `ignore` lists."""
        assert sample.design
        labelling, draw = Labelling(self.sources, sample), self._applied(sample.design)
        rows = draw.drawn_by(sample.look)
        answers = [labelling.returned(name).among(rows) for name in self.sources.targets]
        ids = draw.pool.take(rows)["id"]
        ignored = sum(int(each.is_ignored.sum()) for each in answers)
        return all_open_rows([each.open_rows(ids.values) for each in answers]), ignored

    def _validation(self, first: FirstSheet | None) -> tuple[Labelling | None, list[sign_off.SignOffRun]]:
        """Return each target's validation rows, if there are any, after the first sheet that gave them."""
        if first not in self._drafts:
            labelling = (
                Labelling(self.sources, SampleFile(look=0, design=None, first=first)) if first else None
            )
            found = runs_from(
                self._configured, self.sources, labelling, draft=True, progress=self.sources.progress
            )
            self._drafts[first] = labelling, list(found) if first or self.sources.has_validation else []
        return self._drafts[first]

    def _applied(self, design: SampleDesign) -> Draw:
        """Return a design as it applies to the pool. The last is kept, since that takes a pass over it."""
        if self._draw is None or self._draw.design is not design:
            self._draw = Draw(self.sources, design)
        return self._draw

    def _sample(self, pools: Pools, rows: Mapping[int, Mask], **fields: Any) -> Sample:
        pool, rounds = next(iter(pools.values())), {}
        for look, wanted in rows.items():
            order, marks = sheet_order(pool, wanted), answer_marks(self.sources, pools, wanted)
            ids = pool.take(wanted)["id"].values.gather(order)
            rounds[look] = Sheet(ids, sheet(ids, self.config, None if marks is None else marks.gather(order)))
        complete = int(pool.complete.sum())
        return Sample(
            config=self.config,
            rounds=rounds,
            pool_rows=complete,
            dropped=len(pool.complete) - complete,
            **fields,
        )
