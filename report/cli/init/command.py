"""The `signoff init` command. Only its signature is here, so that `--help` stays quick."""

from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter


def init(
    data: Path,
    *,
    task: Literal["binary", "selective"] | None = None,
    score: str | None = None,
    label: str | None = None,
    positive: str | None = None,
    negative: list[str] | None = None,
    direction: Literal["higher", "lower"] | None = None,
    scale: Literal["score", "probability"] | None = None,
    correct: str | None = None,
    prediction: str | None = None,
    probabilities: list[str] | None = None,
    false_positive: Decimal | None = None,
    false_negative: Decimal | None = None,
    error: Decimal | None = None,
    abstain: Decimal | None = None,
    gate: list[str] | None = None,
    test: Path | None = None,
    split: str | None = None,
    test_share: str | None = None,
    prevalence: str | None = None,
    weight: str | None = None,
    id: str | None = None,
    cluster: str | None = None,
    groups: list[str] | None = None,
    name: str | None = None,
    model_version: Annotated[str | None, Parameter(alias="--version")] = None,
    encoding: str | None = None,
    sheet: str | None = None,
    out: Path = Path("signoff.toml"),
) -> None:
    """Show a file's columns, and write a configuration for it.

    On a terminal it asks for whatever the options leave open. It never overwrites, and it does not
    show how well the model does: set the gates before the first look.

    Parameters
    ----------
    data
        The file, or a quoted glob, with the scores and the true labels.
    task
        binary flags a case or clears it; selective answers or abstains.
    score
        The column of the model's scores or confidences.
    label
        The column of true classes.
    positive
        The class to flag. Not needed for 0/1, -1/1 and true/false.
    negative
        Each other class, when there are more than two.
    direction
        Whether higher or lower scores are flagged or, in a selective task, answered.
    scale
        probability turns calibration on.
    correct
        Selective: the column that says whether each answer was right.
    prediction
        Selective: the column of predicted classes.
    probabilities
        Selective: CLASS=COLUMN, once for each class; or a pattern such as "p_*".
    false_positive
        The cost of a false alarm.
    false_negative
        The cost of a miss.
    error
        Selective: the cost of a wrong answer.
    abstain
        The cost of a review or of declining to answer.
    gate
        What must be shown, in quotes, such as "recall>=0.8"; once for each gate, or "none".
    test
        A file of test rows. DATA then holds the validation rows.
    split
        A column whose values are validation and test.
    test_share
        Or the share of DATA to set aside as test rows, such as 0.5.
    prevalence
        The share of positives in service, if the rows were drawn by class.
    weight
        The column of sampling weights, or "none".
    id
        A column that is unique to each row.
    groups
        A column to report on value by value; once for each.
    cluster
        A column that marks rows which are not independent, such as a patient.
    name
        The model's name. By default, that of the file or its folder.
    model_version
        The model's version. By default, 1.
    encoding
        The text encoding, if it is not UTF-8.
    sheet
        The sheet of a workbook.
    out
        Where to write the configuration.
    """
    options = {key: value for key, value in locals().items() if value is not None}
    from signoff.report.cli.init.steps import run

    run(options.pop("data"), options.pop("out"), options)
