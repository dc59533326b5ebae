"""`signoff.sample`: which rows of a pool to label."""

import os
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from signoff.errors import ConfigError
from signoff.inputs.config.schema import Config
from signoff.inputs.formats.opening import Hasher
from signoff.metrics.choice.aim import LEAST_CHANCE
from signoff.metrics.gates.tries import stricter_after
from signoff.report.intake.pool import Draw, designed, drawn_again, read_answers
from signoff.report.intake.run import Configured, runs, sources_of, with_defaults
from signoff.report.intake.sample_file import SampleFile, sheet, sheet_hash
from signoff.report.ledger.book import judged_against, runs_in
from signoff.report.ledger.entry import SampleMark
from signoff.report.ledger.past import not_passed_by
from signoff.report.render.messages import Messages
from signoff.report.running import record_of
from signoff.report.study import sign_off
from signoff.report.study.choose import Prospect
from signoff.report.study.draw import SampleDesign
from signoff.report.study.record import Record


@dataclass(frozen=True, kw_only=True)
class Sample(SampleFile):
    """The rows to label at one look. Give it to `evaluate` as `sample`."""

    draft: Record = field(repr=False)  # the policy on the validation rows
    batches: tuple[pl.Series, ...] = field(repr=False)  # the ids that each look adds
    dropped: int = 0  # rows of the pool with a missing value, which could not be drawn

    @property
    def ids(self) -> list[Any]:
        """Of the rows that this look adds, in a random order and as the pool has them."""
        return self.batches[self.look - 1].to_list()

    @property
    def chance(self) -> float | None:
        """Of passing, approximately. None without gates."""
        return self.design.plan.forecast.chance

    @property
    def can_settle(self) -> bool:
        """False if these labels are more likely than not to leave a gate unmet."""
        return self.chance is None or self.chance >= LEAST_CHANCE

    def next(self) -> "Sample":
        """The following look, after an inconclusive one."""
        if self.look == len(self.batches):
            raise ConfigError(
                "Every planned look has been taken, and no more were drawn: "
                "draw from a new pool, and plan top-ups beforehand with looks in [bounds]."
            )
        return replace(self, look=self.look + 1)

    def lines(self, sheet: str | None = None) -> list[tuple[str, str]]:
        return Messages(self.draft, self.draft.findings[0]).lines(
            "documents/sample.j2", sample=self, sheet=sheet
        )

    def __str__(self) -> str:
        return "\n".join(f"{label:<11} {text}" for label, text in self.lines())


def sample(
    data: Mapping[str, Any] | None = None,
    config: Config | Mapping[str, Any] | str | os.PathLike[str] | None = None,
    *,
    seed: int = 0,
    ledger: str | os.PathLike[str] | None = None,
    progress: Callable[[str], None] = lambda step: None,
) -> Sample:
    """Freeze a policy, and draw the rows of a pool whose labels will judge it.

    Parameters
    ----------
    data
        `{"validation": ..., "pool": ...}`, each as `evaluate` takes it. By default, as configured.
    config
        As for `evaluate`. It must name the `id` column.
    seed
        The same seed gives the same draw.
    ledger
        The file in which to record the draw.
    progress
        Called with the name of each step.
    """
    drawing = Drawing(config, data, progress)
    path = Path(ledger) if ledger else None
    return drawing.entered(drawing.new(seed, path), path)


class Drawing:
    """The validation rows, read once for whatever is drawn."""

    def __init__(self, config: Any, data: Mapping[str, Any] | None, progress: Callable[[str], None]) -> None:
        if data is not None and not (isinstance(data, Mapping) and "pool" in data):
            raise ConfigError('Give the rows as {"validation": ..., "pool": ...}.')
        configured = Configured.of(with_defaults(config))
        self._configured = configured
        self._run, *_ = runs(configured, data, draft=True, progress=progress)
        sources = sources_of(self.config, configured.base, data, progress)
        if sources is None:
            raise ConfigError(
                "There is no pool to draw from. Set `pool` in [sample] to a file of scored rows."
            )
        self._sources = sources

    @property
    def config(self) -> Config:
        return self._run.config

    def new(self, seed: int, ledger: Path | None) -> Draw:
        """Plan a draw for the error level of its last look, given this version's tries that did not pass."""
        if isinstance(seed, bool) or not 0 <= seed < 2**63 or seed != int(seed):
            raise ConfigError(f"The seed is {seed}. Give a whole number from 0.")
        frozen = self._run.frozen[0] if self._run.frozen else None
        not_passed = not_passed_by(self.config.model, runs_in(ledger)) if ledger and ledger.exists() else 0
        looks = self.config.bounds.looks
        stricter = stricter_after(not_passed + looks - 1, looks)
        return designed(
            self._sources, self._run.dataset.first, seed=int(seed), frozen=frozen, stricter=stricter
        )

    def again(self, design: SampleDesign) -> Draw:
        with closing(Hasher()) as hasher:
            return drawn_again(self._sources, self._run.dataset.first, design, hasher)

    def unchecked(self, design: SampleDesign) -> Draw:
        """Return what the design draws from the pool as it is now, whatever else has changed."""
        with closing(Hasher()) as hasher:
            pool = self._sources.pool(design.seed, hasher)
        lacks_proxy = design.hints and "proxy" not in pool.batches[0]
        lacks_answers = design.hints and design.hints.by_agreement and "prediction" not in pool.rows
        if lacks_proxy or lacks_answers or (design.plan.layout.baseline and pool.cases.baseline is None):
            raise ConfigError("A column that the draw rested on is no longer configured.")
        return Draw(design, pool, design.hints.for_rows(pool) if design.hints else None)

    def sheet_hashes(self, draw: Draw) -> set[str]:
        looks = range(1, len(draw.design.plan.chances) + 1)
        return {sheet_hash(sheet(draw.ids(look), self.config)) for look in looks}

    def ignored(self, draw: Draw, look: int) -> int:
        """Return how many rows drawn by this look have a label that `ignore` lists."""
        if not self.config.data.ignore:
            return 0
        with closing(Hasher()) as hasher:
            _, answers = read_answers(self._sources, draw, look, hasher)
        return answers.ignored(self.config)

    def entered(self, draw: Draw, ledger: Path | None) -> Sample:
        design = draw.design
        run = replace(self._run, prospect=Prospect(rows=design.test_worth), chosen_at=design.stricter)
        with judged_against(ledger, [sign_off.count(run)], SampleMark(design=design.digest)) as (findings, _):
            draft = record_of(self._configured, findings=findings)
        batches = tuple(draw.ids(look) for look in range(1, len(design.plan.chances) + 1))
        dropped = len(draw.pool.complete) - design.pool_rows
        return Sample(look=1, design=design, draft=draft, batches=batches, dropped=dropped)
