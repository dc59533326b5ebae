"""The functions of the Python API. Each imports what it needs, so that start-up is quick."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from numpy.typing import ArrayLike

from signoff.errors import ConfigError
from signoff.inputs.config.file import check_config
from signoff.inputs.config.keys import as_moment
from signoff.inputs.config.schema import Config
from signoff.inputs.rows.load import read_dataset
from signoff.inputs.rows.periods import Every
from signoff.metrics.core.cases import Direction
from signoff.metrics.core.counts import CountTable

if TYPE_CHECKING:
    import polars as pl

    from signoff.report.result import Result
    from signoff.report.sampling import Sample
    from signoff.report.study.judgement import Request

_LONGEST_NAME = 60  # of a batch


def evaluate(
    data: Any = None,
    config: Config | Mapping[str, Any] | str | os.PathLike[str] | None = None,
    *,
    scores: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    validation: Any = None,
    test: Any = None,
    gates: Sequence[str | Mapping[str, Any]] | None = None,
    costs: Mapping[str, Any] | None = None,
    threshold: float | None = None,
    positive: str | int | bool | None = None,
    sample: "Sample | None" = None,
    draft: bool = False,
    ledger: str | os.PathLike[str] | None = None,
    progress: Callable[[str], None] = lambda step: None,
) -> "Result":
    """Choose a policy, judge it, and return everything that a report says.

    Give the rows in one of three ways: as `data`, as `scores` and `labels`, or as `validation` and `test`.
    With none of them, the rows come from the files that the configuration names.

    Parameters
    ----------
    data
        A path or several; a pandas, Polars, Arrow or Spark frame; a list of records; a mapping of columns;
        or `{"validation": ..., "test": ...}`.
    config
        The path of a TOML file, a mapping of the same shape, or a `Config`.
    scores
        An array or a list with one score for each case. With several targets it has a column for each.
        In a multiclass task it is the matrix from `predict_proba`, or the classes from `predict`.
    labels
        The true class of each case. In a selective task a label says whether the answer was right.
    validation
        The rows that choose the policy: a tuple `(scores, labels)`, a path or a frame.
    test
        The rows that judge the policy, in the same form.
    gates
        What must be shown, such as `["recall>=0.8"]`. A gate may also be a mapping of its keys.
    costs
        The keys of `[costs]`, such as `{"false_positive": 1, "false_negative": 10}`.
    threshold
        The threshold that you already have. Without it, signoff chooses one.
    positive
        The class to flag. It is not needed if the labels are 0 and 1, or false and true.
    sample
        The draw from `signoff.sample`. `data` is then `{"validation": ..., "pool": ..., "labels": ...}`.
    draft
        Read only the rows that choose the policy, and give no verdict.
    ledger
        The file that records which rows have been judged. Without one, no earlier run is known.
    progress
        A function that is called with the name of each step.

    Raises
    ------
    SignoffError
        For any bad input. A gate that fails is a result, and raises nothing.

    Examples
    --------
    >>> scores, labels = [0.9] * 50 + [0.1] * 50, [1] * 50 + [0] * 50
    >>> evaluate(scores=scores, labels=labels, threshold=0.5, gates=["recall>=0.9"]).verdict
    'pass'
    """
    from signoff.report.intake import arguments
    from signoff.report.result import Result
    from signoff.report.running import signing_off

    rows = arguments.rows_given(data, scores=scores, labels=labels, validation=validation, test=test)
    configured, rows = arguments.configured(
        config, rows, gates=gates, costs=costs, threshold=threshold, positive=positive
    )
    path = Path(ledger) if ledger else None
    with signing_off(
        configured, rows, draft=draft, ledger=path, sample=sample, progress=progress
    ) as contents:
        return Result.of(contents)


def compare(
    data: Any = None,
    config: Config | Mapping[str, Any] | str | os.PathLike[str] | None = None,
    *,
    candidates: Sequence[str],
    gates: Sequence[str | Mapping[str, Any]] | None = None,
    costs: Mapping[str, Any] | None = None,
    ledger: str | os.PathLike[str] | None = None,
    progress: Callable[[str], None] = lambda step: None,
) -> "pl.DataFrame":
    """Draft a policy for each of several columns of scores, and return one row for each, cheapest first.

    Every figure comes from the validation rows, and none is a bound. The test rows are only counted, so
    they can still judge the candidate that you pick.

    Parameters
    ----------
    data
        The rows, as `evaluate` takes them. Some of them must be test rows.
    config
        The path of a TOML file, a mapping of the same shape, or a `Config`.
    candidates
        The names of the columns of scores.
    gates
        What must be shown. With gates, the column `chance` gives each candidate's chance of passing.
    costs
        The keys of `[costs]`.
    ledger
        The file that records that these validation rows chose a policy.
    progress
        A function that is called with the name of each step.

    Raises
    ------
    SignoffError
        For any bad input, and if no rows are kept for the test.
    """
    from signoff.report.candidates import as_frame, drafts
    from signoff.report.intake import arguments

    configured, rows = arguments.configured(config, data, gates=gates, costs=costs)
    return as_frame(drafts(candidates, configured, rows, Path(ledger) if ledger else None, progress))


def check(
    data: Any,
    config: Config | Mapping[str, Any] | str | os.PathLike[str] | None = None,
    *,
    policy: str | os.PathLike[str] | None = None,
    archive: str | os.PathLike[str] | None = None,
    time: str | None = None,
    every: Every | None = None,
    period: str | None = None,
    as_of: date | str | None = None,
    sampled: bool | None = None,
    progress: Callable[[str], None] = lambda step: None,
) -> "Result":
    """Judge a policy that was signed off on rows from service, period by period.

    Parameters
    ----------
    data
        A path or a glob, a pandas, Polars, Arrow or Spark frame, or a mapping of columns.
    config
        The path of a TOML file, a mapping of the same shape, or a `Config`. By default signoff.toml, or the
        sign-off's own settings if that file is not here.
    policy
        A policy.json, or its report's folder. By default, the archived one of the configured version.
    archive
        Where to look for that, and for earlier checks; by default the folder `archive`.
    time
        The column of dates, if the configuration names none or another.
    every
        "month", the default, "week" or "quarter".
    period
        Takes all the rows as one batch, with this name.
    as_of
        The day of the labels, from which `label_delay` counts back. By default, the last time in the rows.
    sampled
        Whether the rows were sampled as the sign-off's were. By default only a column of weights says so.
    progress
        Called with the name of each step.

    Raises
    ------
    SignoffError
        For any bad input.
    """
    from signoff.report import running
    from signoff.report.deploy import load_policy
    from signoff.report.intake.service import configured_for
    from signoff.report.record.branding import read_branding
    from signoff.report.render.messages import worded
    from signoff.report.result import Result
    from signoff.report.writer import Contents

    if isinstance(config, Mapping) and policy and "model" not in config:
        deployed = load_policy(policy, allow_unapproved=True)
        config = {"model": {"name": deployed.model, "version": deployed.version}, **config}
    stated, home = (None if path is None else Path(path) for path in (policy, archive))
    configured, stated = configured_for(config, stated, home)
    request = replace(_request(every, period, as_of), sampled=sampled)
    branding = read_branding(configured.settings.report, configured.base)
    found = running.check(data, configured, request, stated, archive=home, time=time, progress=progress)
    record, stored = worded(found).sealed()
    return Result.of(Contents(record=record, stored=stored, branding=branding))


def _request(every: Every | None, period: str | None, as_of: date | str | None) -> "Request":
    from signoff.report.study.judgement import Request

    if every not in (None, *get_args(Every)):
        raise ConfigError(f'every is {every!r:.40}. Give "week", "month" or "quarter".')
    if period is not None and every:
        raise ConfigError("--period takes the rows as one batch, and --every divides them. Give one of them.")
    if period is not None and not 0 < len(str(period).strip()) <= _LONGEST_NAME:
        raise ConfigError(f"--period needs a name of 1 to {_LONGEST_NAME} characters, such as 2027-05.")
    try:
        day = None if as_of is None else as_moment(as_of)[:10]
    except ValueError:
        raise ConfigError(f"--as-of is {as_of!r:.40}. Give a date, such as 2027-08-31.") from None
    if period is None:
        return Request(every=every or "month", batch=None, as_of=day)
    return Request(every=None, batch=str(period).strip(), as_of=day)


def load(path: str | os.PathLike[str]) -> "Result":
    """Read back a sign-off or a check that any release wrote. It needs no data.

    Parameters
    ----------
    path
        Its folder, its result.json or its PDF.

    Raises
    ------
    StoredError
        If it is not a record, was edited, or is in a newer format.
    """
    from signoff.report.result import Result
    from signoff.report.writer import Contents

    return Result.of(Contents.load(Path(path)))


def sweep(
    scores: ArrayLike,
    labels: ArrayLike,
    *,
    positive: str | int | bool | None = None,
    direction: Direction = "higher",
) -> CountTable:
    """Return the count table alone: TP, FP, FN and TN at every threshold, with AP and ROC AUC.

    Parameters
    ----------
    scores
        An array or a list with one score for each case.
    labels
        The true class of each case.
    positive
        The positive class, unless the labels are 0 and 1, or false and true.
    direction
        "lower" if a lower score means positive.

    Examples
    --------
    >>> table = sweep([0.9, 0.8, 0.8, 0.1], [1, 1, 0, 0])
    >>> table.tp.tolist(), table.roc_auc
    ([0, 1, 2, 2], 0.875)
    """
    config = check_config(
        {"model": {"name": "model", "version": "1"}, "data": {"positive": positive, "direction": direction}}
    )
    cases = read_dataset(config, Path(), {"score": scores, "label": labels}).first.cases
    return CountTable.of(cases.scores, cases.positive, cases.counts, direction)
