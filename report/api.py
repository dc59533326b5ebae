"""`signoff.evaluate` and `signoff.sweep`. The command calls the first too."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from signoff.errors import ConfigError
from signoff.inputs.config.file import check_config
from signoff.inputs.config.schema import Config
from signoff.inputs.load import read_dataset
from signoff.metrics.core.cases import Direction
from signoff.metrics.core.counts import CountTable

if TYPE_CHECKING:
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
    from signoff.report.record.intake import take_in, with_defaults
    from signoff.report.record.ledger import judged_against
    from signoff.report.render.messages import worded
    from signoff.report.result import Result
    from signoff.report.study.tallies import tally

    def rows(settings: Config) -> Any:
        if scores is None and labels is None:
            return data
        if data is not None or scores is None or labels is None:
            raise ConfigError("Give either data, or both scores= and labels=.")
        return {settings.data.score: scores, settings.data.correct or settings.data.label: labels}

    given = with_defaults(config, from_arrays=labels is not None)
    run, branding = take_in(given, rows, draft=draft, sample=sample, progress=progress)
    tallied = tally(run, progress)
    findings = judged_against(Path(ledger) if ledger else None, run, tallied)
    return Result.of(format2.sealed(worded(findings)), tallied.tables, branding)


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
