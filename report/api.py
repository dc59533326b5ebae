"""`signoff.evaluate` and `signoff.sweep`. The command calls the first too."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from signoff.errors import ConfigError
from signoff.inputs.config.file import check_config, read_config
from signoff.inputs.config.schema import Config
from signoff.inputs.load import read_dataset
from signoff.metrics.core.cases import Direction
from signoff.metrics.core.counts import CountTable

if TYPE_CHECKING:
    from signoff.report.result import Result

_UNNAMED = {"model": {"name": "model", "version": "unversioned"}}


def evaluate(
    data: Any = None,
    config: Config | Mapping[str, Any] | str | os.PathLike[str] | None = None,
    *,
    scores: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    draft: bool = False,
    ledger: str | os.PathLike[str] | None = None,
    progress: Callable[[str], None] = lambda step: None,
) -> "Result":
    """Choose a policy, judge it, and return everything that a report says.

    Parameters
    ----------
    data
        A path, a pandas, Polars, Arrow or Spark frame, a mapping of columns, or
        `{"validation": ..., "test": ...}` with two of these. By default, the configuration's sources.
    config
        The path of a TOML file, a mapping of the same shape, or a `Config`.
    scores, labels
        Arrays or lists, in place of `data`. In a selective task a label says whether the answer was right.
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
    from signoff.report.record.branding import read_branding
    from signoff.report.record.policy_file import read_policy
    from signoff.report.result import Result
    from signoff.report.study.pipeline import Run, assemble
    from signoff.report.study.provenance import source_file

    base, files = Path(), []
    if isinstance(config, str | os.PathLike):
        base, settings = Path(config).parent, read_config(Path(config))
        files.append(source_file(Path(config)))
    else:
        settings = check_config(_with_defaults(config, from_arrays=labels is not None))
    if scores is not None or labels is not None:
        if data is not None or scores is None or labels is None:
            raise ConfigError("Give either data, or both scores= and labels=.")
        data = {settings.data.score: scores, settings.data.correct or settings.data.label: labels}

    frozen = None
    if settings.policy and settings.policy.frozen:
        frozen = read_policy(base / settings.policy.frozen, settings)
        files.append(source_file(base / settings.policy.frozen))
    branding = read_branding(settings.report, base)
    files += [source_file(base / path) for path in (settings.report.logo, settings.report.stylesheet) if path]
    dataset = read_dataset(settings, base, data, draft=draft, progress=progress)
    if data is not None:  # the configured sources were not read, so the report must not name them
        unread = dict.fromkeys(("file", "validation", "test"))
        settings = settings.model_copy(update={"data": settings.data.model_copy(update=unread)})
    run = Run(settings, draft, frozen, Path(ledger) if ledger else None, files)
    return Result.of(*assemble(run, dataset, progress), branding)


def _with_defaults(config: Config | Mapping[str, Any] | None, from_arrays: bool) -> Config | dict[str, Any]:
    if isinstance(config, Config):
        return config
    if not isinstance(config, Mapping | None):
        raise ConfigError(
            "config must be a path, a dict or a signoff.Config. Give arrays as scores= and labels=."
        )
    fields: dict[str, Any] = {**_UNNAMED, **(config or {})}
    data = fields.get("data")
    if from_arrays and isinstance(data, Mapping) and data.get("task") == "selective":
        fields["data"] = {"correct": "correct", **data}
    return fields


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
    config = check_config({**_UNNAMED, "data": {"positive": positive, "direction": direction}})
    cases = read_dataset(config, Path(), {"score": scores, "label": labels}).first.cases
    return CountTable.of(cases.scores, cases.positive, cases.counts, direction)
