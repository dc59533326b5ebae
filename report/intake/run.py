"""Reads all that a run is given: the configuration, the files that it names, and the rows."""

import os
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from signoff.errors import ConfigError, DataError, NoRows
from signoff.inputs.columns.answers import MAX_CLASSES
from signoff.inputs.config.file import check_config, read_config
from signoff.inputs.config.schema import ANY_TARGET, Config, Sampling
from signoff.inputs.dataset import Dataset, SourceFile
from signoff.inputs.rows.load import count_test_cases, has_test_rows, read_dataset, without_absent_score
from signoff.inputs.rows.targets import Shared
from signoff.metrics.core.measures import follows_prevalence
from signoff.phrases import counted
from signoff.report.intake.drawn_rows import drawn_rows, joint_rows
from signoff.report.intake.enclosures import with_enclosures
from signoff.report.intake.joint import read_together
from signoff.report.intake.labels import Labelling
from signoff.report.intake.policies import read_policy, reading_for, with_baseline_from
from signoff.report.intake.pool import ROLES, Sources
from signoff.report.intake.sample_file import SAMPLE_NAME, SampleFile, read_sample
from signoff.report.record.manifest import source_file
from signoff.report.record.policy_file import PolicyFile
from signoff.report.study.basis import Freeze
from signoff.report.study.choose import Prospect
from signoff.report.study.sharing import with_shares
from signoff.report.study.sign_off import SignOffRun, Together

_UNNAMED = {"model": {"name": "model", "version": "unversioned"}}
_NO_DRAFT = (
    "A draft needs labelled validation rows, and there are none. Set `validation` in [data], "
    "or run `signoff sample` and fill in its sheet."
)
_FAR = 3  # times the odds


@dataclass(frozen=True)
class Configured:
    settings: Config
    base: Path  # of its paths
    files: tuple[Path, ...]
    target: str | None = None
    is_recount: bool = False  # of an earlier release's record, which today's doubts must not stop

    @classmethod
    def of(cls, config: "Configured | Config | Mapping[str, Any] | str | os.PathLike[str]") -> "Configured":
        if isinstance(config, str | os.PathLike):
            return cls(read_config(Path(config)), Path(config).parent, (Path(config),))
        return config if isinstance(config, Configured) else cls(check_config(config), Path(), ())

    def by_target(self) -> list["Configured"]:
        """Return each target's own configuration. A model with one label has just this one."""
        several = [
            replace(self, settings=own, target=name) for name, own in self.settings.by_target().items()
        ]
        return several or [self]


def runs(
    configured: Configured,
    data: Any,
    *,
    draft: bool,
    sample: SampleFile | None = None,
    may_halve: bool = True,
    progress: Callable[[str], None] = lambda step: None,
) -> Iterator[SignOffRun]:
    """Yield what each target is given, from one read of the rows.

    `data` may give rows in place of the configured sources, and `sample` a draw in place of its file.
    If one set of rows has a gate that no certificate covers, half of them are held out.
    Rows that are too few for that stay whole.
    """
    settings = without_absent_score(configured.settings, configured.base, data)
    configured = replace(configured, settings=settings)
    is_whole = not (settings.sample or _has_pool(data) or has_test_rows(settings, data))
    can_halve = may_halve and is_whole and not (settings.data.count and not settings.data.cluster)
    if can_halve and not settings.has_certificates:
        halved = replace(configured, settings=settings.with_data(test_share=0.5))
        with closing(_runs(halved, data, draft, sample, progress)) as halves:
            first = None
            with suppress(NoRows):
                first = next(halves)
            # Weights that prove equal count for nothing, so a certificate may cover the gates after all.
            if first and (first.target or not first.config.has_certificates):
                yield replace(first, halved=True)
                yield from (replace(run, halved=True) for run in halves)
                return
    yield from _runs(configured, data, draft, sample, progress)


def _runs(
    configured: Configured, data: Any, draft: bool, sample: SampleFile | None, progress: Callable[[str], None]
) -> Generator[SignOffRun, None, None]:
    sources = sources_of(configured.settings, configured.base, data, progress)
    if sources is None and sample:
        raise ConfigError('A sample needs its rows. Give them as {"pool": ..., "labels": ...}.')
    labelling = None
    if sources and not (draft and sources.has_validation):
        if draft and not (sample or (configured.base / SAMPLE_NAME).exists()):
            raise ConfigError(_NO_DRAFT)
        labelling = Labelling(sources, sample or read_sample(configured.base / SAMPLE_NAME))
    yield from runs_from(configured, sources or data, labelling, draft=draft, progress=progress)


def runs_from(
    configured: Configured,
    rows: Any,
    labelling: Labelling | None,
    *,
    draft: bool,
    progress: Callable[[str], None],
) -> Generator[SignOffRun, None, None]:
    """Yield each target's run. `rows` is the data in hand, if any, or the `Sources` of a sample."""
    if isinstance(rows, Sources):
        configured = replace(configured, settings=rows.config)
    if not configured.settings.target:
        yield _run_of_target(configured, rows, draft, labelling, None, progress)
        return
    targets = configured.by_target()
    with closing(Shared(_with_frozen(each)[0] for each in targets)) as shared:
        joint = configured.settings.together()

        def as_one(joint: Config, *, validation_only: bool) -> Together:
            if labelling and not validation_only:
                return Together(joint, partial(joint_rows, labelling, joint))
            reading, data = _first_split(joint, ANY_TARGET, rows, labelling)
            read = partial(read_together, reading, configured.base, data, validation_only, shared)
            return Together(joint, read)

        def run_of(own: Configured) -> SignOffRun:
            progress(f"Target: {own.target}")
            run = _run_of_target(own, rows, draft, labelling, shared, lambda step: None)
            if joint and not (own.is_recount or (isinstance(rows, Sources) and not rows.has_validation)):
                _refuse_doubtful_prevalence(own.settings.model_copy(update={"gate": joint.gate}), run.dataset)
            return replace(run, together=together)

        together = as_one(joint, validation_only=draft) if joint else None
        if joint and joint.gates and not all(own.settings.fixes_policy for own in targets):
            yield from with_shares(list(map(run_of, targets)), as_one(joint, validation_only=True))
        else:
            yield from map(run_of, targets)


def _first_split(
    settings: Config, target: str | None, rows: Any, labelling: Labelling | None
) -> tuple[Config, Any]:
    """Return the settings to read with, and the data. Of a sample, that is only the validation rows."""
    if labelling and labelling.first:
        return labelling.reading_first(settings), {"validation": labelling.validation(target)}
    if not isinstance(rows, Sources):
        return settings, rows
    in_hand = rows.given.get("validation")
    return settings, None if in_hand is None else {"validation": in_hand}


def prepared(configured: Configured) -> tuple[Config, PolicyFile | None, tuple[SourceFile, ...]]:
    """Return one target's settings with all that they name, its frozen policy, and the files of those."""
    base, files = configured.base, list(configured.files)
    settings, frozen = _with_frozen(configured)
    if settings.policy and settings.policy.frozen:
        files.append(base / settings.policy.frozen)
    if settings.baseline and settings.baseline.frozen:
        files.append(base / settings.baseline.frozen)
        settings = with_baseline_from(files[-1], settings, configured.target)
    files += [base / path for path in (settings.report.logo, settings.report.stylesheet) if path]
    settings, enclosed = with_enclosures(settings, base)
    return settings, frozen, (*map(source_file, files), *enclosed)


def _with_frozen(configured: Configured) -> tuple[Config, PolicyFile | None]:
    """Return the policy that `from` names, if any, after the settings with the columns that it reads."""
    settings = configured.settings
    if not (settings.policy and settings.policy.frozen):
        return settings, None
    path = configured.base / settings.policy.frozen
    frozen = read_policy(path, settings, configured.target)
    return reading_for(frozen.policy, settings, path), frozen


def _has_pool(given: Any) -> bool:
    return isinstance(given, Mapping) and "pool" in given and set(given) <= set(ROLES)


def _run_of_target(
    configured: Configured,
    rows: Any,
    draft: bool,
    labelling: Labelling | None,
    shared: Shared | None,
    progress: Callable[[str], None],
) -> SignOffRun:
    base, target, sources = configured.base, configured.target, rows if isinstance(rows, Sources) else None
    settings, frozen, other_files = prepared(configured)
    reading, given = _first_split(settings, target, rows, labelling)
    dataset, pool = None, None
    if sources is None or sources.has_validation or given:
        dataset = read_dataset(reading, base, given, draft=draft, shared=shared, progress=progress)
    if labelling and not draft:
        dataset = drawn_rows(labelling, target, settings, dataset)
        pool = dataset.pool
    if dataset is None:
        raise ConfigError(_NO_DRAFT)
    prospect = Prospect(rows=dataset.test.size) if dataset.test else None
    if sources and (draft or dataset.test):
        prospect = Prospect(rows=pool.drawn.design.test_worth if pool else dataset.first.size)
    elif draft and settings.gates and has_test_rows(settings, given):
        prospect = Prospect(rows=count_test_cases(settings, base, given), advise=True)
    if frozen and not dataset.has_positive(frozen.positive):
        raise ConfigError(
            f"policy.from: that policy flags {frozen.positive!r}, but the positive class here is "
            f"{dataset.positive!r}. Use the same labels as at the freeze."
        )
    _refuse_impossible_gates(settings, dataset)
    if settings.gates_the_baseline:
        _refuse_unfair_baseline(settings, dataset, draft)
    if not (configured.is_recount or (sources and not sources.has_validation)):
        _refuse_doubtful_prevalence(settings, dataset)
    earlier = (frozen.policy, frozen.freeze.to(Freeze)) if frozen else None
    return SignOffRun(
        target=target,
        config=_as_read(settings, dataset, sources, is_in_hand=given is not None),
        dataset=dataset,
        draft=draft,
        prospect=prospect,
        frozen=earlier,
        other_files=other_files,
        pool=pool,
        chosen_at=pool.drawn.design.stricter if pool else None,
    )


def _as_read(settings: Config, dataset: Dataset, sources: Sources | None, *, is_in_hand: bool) -> Config:
    """Return the settings without the files that were not read, or weights that proved equal."""
    if is_in_hand:
        settings = settings.with_data(file=None, validation=None, test=None)
    if sources and settings.sample:
        in_hand = dict.fromkeys(sources.given.keys() - {"validation"})
        settings = settings.model_copy(update={"sample": settings.sample.model_copy(update=in_hand)})
    if dataset.equal_weights:
        settings = settings.with_data(weight=False, max_weight=None, drawn_by=None)
    return settings


def with_defaults(config: Any, from_arrays: bool = False) -> Any:
    """Fill in what a configuration given in Python may omit: its name, and the names of arrays' columns."""
    if isinstance(config, Config | str | os.PathLike):
        return config
    if not isinstance(config, Mapping | None):
        raise ConfigError(
            "config must be a path, a dict or a signoff.Config. Give arrays as scores= and labels=."
        )
    fields: dict[str, Any] = {**_UNNAMED, **(config or {})}
    data = fields.get("data")
    truth = "label"
    if from_arrays and isinstance(data, Mapping) and data.get("task") == "selective":
        fields["data"], truth = {"correct": "correct", **data}, "correct"
    if from_arrays and isinstance(targets := fields.get("target"), list | tuple):
        fields["target"] = [
            {key: f"{key} of {each.get('name')}" for key in ("score", truth)} | dict(each)
            if isinstance(each, Mapping)
            else each
            for each in targets
        ]
    return fields


def sources_of(settings: Config, base: Path, given: Any, progress: Callable[[str], None]) -> Sources | None:
    """Return the sources of a draw, or None unless the test rows are drawn from a pool."""
    if _has_pool(given) and settings.sample is None:
        settings = check_config(settings.model_copy(update={"sample": Sampling()}))
    if settings.sample is None:
        return None
    if given is not None and not (isinstance(given, Mapping) and set(given) <= set(ROLES)):
        raise ConfigError('With [sample], give the rows as {"validation": ..., "pool": ..., "labels": ...}.')
    if settings.data.file:
        settings = settings.with_data(file=None, validation=settings.data.file)
    sources = Sources(config=settings, base=base, given=given or {}, progress=progress)
    if not sources.has_validation and (settings.data.weight or settings.data.service_prevalence):
        raise ConfigError(
            "With [sample], `weight` and `prevalence` describe the validation rows, and there are none. "
            "Remove that key. The pool must be a plain random sample of real traffic."
        )
    return sources


def _refuse_impossible_gates(settings: Config, dataset: Dataset) -> None:
    if dataset.first.cases.truth is None and any(gate.of_classes for gate in settings.gates):
        raise DataError(
            f"There are over {MAX_CLASSES:,} classes, too many for a gate on each. Gate the risk instead."
        )
    splits = [split.cases for split in dataset.splits]
    if "roc_auc" in settings.gated_extras and any(cases.scored() is not cases for cases in splits):
        raise DataError(
            "A gate on roc_auc needs a score for every row, and some have only an action. Gate a rate."
        )


def _refuse_unfair_baseline(settings: Config, dataset: Dataset, draft: bool) -> None:
    assert settings.baseline
    for split in dataset.splits:
        assert split.cases.baseline is not None
        if gaps := split.cases.total(np.isnan(split.cases.baseline)):
            raise DataError(
                f"The baseline has no score or no answer for {counted(gaps, 'case')}, and a gate against it "
                f"needs every case. Fill in {settings.baseline.column!r}, so that it gives what it did."
            )
    if settings.baseline.threshold is None and not (dataset.test or draft):
        raise ConfigError(
            "A gate against the baseline needs its policy, and these rows cannot both choose and judge that. "
            "Give its threshold, or from, in [baseline]; or use separate test rows."
        )


def _refuse_doubtful_prevalence(settings: Config, dataset: Dataset) -> None:
    """Refuse base rates that all lie far to one side of the rows', which suggests a draw by class."""
    asked, data = settings.sensitivity.prevalence, settings.data
    gates = [gate.measure for gate in settings.gates if follows_prevalence(gate.measure)]
    if not (asked and gates) or data.prevalence or data.weight:
        return
    for split in filter(None, (dataset.first, None if settings.sample else dataset.test)):
        positives, negatives = (
            split.cases.total(among) for among in (split.cases.positive, ~split.cases.positive)
        )
        ratios = [share / (1 - share) * negatives / positives for share in asked if positives and negatives]
        if ratios and (max(ratios) < 1 / _FAR or min(ratios) > _FAR):
            raise ConfigError(
                f"The gate on {gates[0]} depends on the share of positives. That is "
                f"{positives / (positives + negatives):.3g} in the rows, but [sensitivity] names only "
                f"{', '.join(map(str, asked))}. If the rows were drawn by class, give the share in "
                "service as prevalence in [data]. "
                'If they are as in service, set prevalence = "sample" there.'
            )
