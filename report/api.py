"""`signoff.evaluate` and `signoff.sweep`. The command calls the first too."""

import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from signoff.errors import ConfigError
from signoff.inputs.config.file import check_config
from signoff.inputs.config.schema import Config
from signoff.inputs.load import read_dataset
from signoff.inputs.matrices import target_columns, target_names
from signoff.metrics.core.cases import Direction
from signoff.metrics.core.counts import CountTable

if TYPE_CHECKING:
    from signoff.report.joint import JointResult
    from signoff.report.record.intake import Configured
    from signoff.report.result import Result
    from signoff.report.sampling import Sample


def evaluate(
    data: Any = None,
    config: Config | Mapping[str, Any] | str | os.PathLike[str] | None = None,
    *,
    scores: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    sample: "Sample | None" = None,
    draft: bool = False,
    ledger: str | os.PathLike[str] | None = None,
    progress: Callable[[str], None] = lambda step: None,
) -> "Result | Any":
    """Choose a policy, judge it, and return everything that a report says.

    With several targets that is a `JointResult`.

    Parameters
    ----------
    data
        A path, a pandas, Polars, Arrow or Spark frame, a mapping of columns, or
        `{"validation": ..., "test": ...}` with two of these. By default, the configuration's sources.
    config
        The path of a TOML file, a mapping of the same shape, or a `Config`.
    scores, labels
        Arrays or lists, in place of `data`. In a selective task a label says whether the answer was right.
        With a column for each target, both have two dimensions.
    sample
        The draw from `signoff.sample`. `data` is then `{"validation": ..., "pool": ..., "labels": ...}`.
    draft
        Read only the rows that choose the policy, and give no verdict.
    ledger
        The file in which to look for, and record, sight of these rows. Without one nothing is checked.
    progress
        Called with the name of each step.

    Raises
    ------
    SignoffError
        For any bad input.
    """
    from signoff.report.record import format2
    from signoff.report.record.intake import Configured, take_in, with_defaults
    from signoff.report.record.ledger import judged_against
    from signoff.report.render.messages import worded
    from signoff.report.result import Result
    from signoff.report.study.tallies import tally

    from_arrays = scores is not None or labels is not None
    if from_arrays and (data is not None or scores is None or labels is None):
        raise ConfigError("Give either data, or both scores= and labels=.")
    given, names = with_defaults(config, from_arrays), target_names(scores, labels)
    if names and isinstance(given, dict) and not given.get("target"):
        given = with_defaults(given | {"target": [{"name": name} for name in names]}, from_arrays)
    configured, path = Configured.of(given), Path(ledger) if ledger else None
    settings = configured.settings
    if settings.target:
        data = target_columns(settings, scores, labels) if from_arrays else data
        return _jointly(configured, data, draft, path, progress)
    if from_arrays:
        data = {settings.data.score: scores, settings.data.correct or settings.data.label: labels}
    run, branding = take_in(configured, lambda _: data, draft=draft, sample=sample, progress=progress)
    tallied = tally(run, progress, for_ledger=path is not None)
    return Result.of(format2.sealed(worded(judged_against(path, run, tallied))), tallied.tables, branding)


def _jointly(
    configured: "Configured", data: Any, draft: bool, ledger: Path | None, progress: Callable[[str], None]
) -> "JointResult":
    from signoff.report.joint import JointResult
    from signoff.report.record import format2, joint_format
    from signoff.report.record.intake import take_in_each
    from signoff.report.record.ledger import judged_together
    from signoff.report.render.messages import worded
    from signoff.report.study.provenance import joint_provenance, without_paths
    from signoff.report.study.tallies import tally
    from signoff.report.study.targets import joined

    with ThreadPoolExecutor(1) as aside:  # one target is tallied while the next is read
        started = [
            (name, run, aside.submit(tally, run, for_ledger=ledger is not None), branding)
            for name, run, branding in take_in_each(configured, data, draft=draft, progress=progress)
        ]
    parts = {name: (run, tallying.result()) for name, run, tallying, _ in started}
    progress("Judging")
    targets = {name: format2.sealed(worded(own)) for name, own in judged_together(ledger, parts).items()}
    origin = joint_provenance(configured.settings, [own.provenance for own in targets.values()])
    findings = joint_format.sealed(joined(targets, without_paths(configured.settings), origin))
    return JointResult.of(findings, {name: part[1].tables for name, part in parts.items()}, started[0][3])


def sweep(
    scores: ArrayLike,
    labels: ArrayLike,
    *,
    positive: str | int | bool | None = None,
    direction: Direction = "higher",
) -> CountTable:
    """The count table alone: TP, FP, FN and TN at every threshold, with AP and ROC AUC.

    >>> table = sweep([0.9, 0.8, 0.8, 0.1], [1, 1, 0, 0])
    >>> table.tp.tolist(), table.roc_auc
    ([0, 1, 2, 2], 0.875)
    """
    config = check_config(
        {"model": {"name": "model", "version": "1"}, "data": {"positive": positive, "direction": direction}}
    )
    cases = read_dataset(config, Path(), {"score": scores, "label": labels}).first.cases
    return CountTable.of(cases.scores, cases.positive, cases.counts, direction)
