"""The options that `signoff init` and `signoff report DATA` share. It imports little, for `--help`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from signoff.errors import ConfigError, DataError
from signoff.metrics.core.kinds import MEASURE_NAMES, OTHER_NAMES

_OPTION_FOR = {
    "header = false": "--no-header",
    "header = true": "--header",
    'missing = "drop"': "--missing drop",
    'missing = "random"': "--missing random",
    'drawn_by = "label"': "--drawn-by label",
    "cluster = false": "--cluster COLUMN, --cluster none",
    "as label in [data]": "--label COLUMN",
    "max_weight": "--max-weight",
    "max_amount": "--max-amount",
    "needs a [baseline]": "--baseline COLUMN",
    "baseline.score": "--baseline COLUMN",
    "from, in [baseline]": "--baseline-threshold",
    "`test_share` in [data]": "--test FILE, --split COLUMN, --test-share 0.5",
    "Add `validation`": "--test FILE, which makes DATA the validation rows",
    "policy.threshold": "--threshold",
    "policy.abstain_from": "--abstain-from, --abstain",
}
_GATE_HELP = (
    'What must be shown, in quotes, such as "recall>=0.8", "recall>=80% by site" or '
    '"cost<=0 against baseline"; once for each gate, or "none". '
    f"The measures are {', '.join(MEASURE_NAMES)}. Their other names are {', '.join(OTHER_NAMES)}."
)


@Parameter(name="*", group="Options for a data file")
@dataclass(frozen=True, kw_only=True)
class Options:
    """What a configuration would say.

    Parameters
    ----------
    task
        binary flags a case or clears it; multiclass answers with a class; selective answers or abstains.
    score
        The column of the model's scores or confidences.
    label
        The column of true classes.
    positive
        The class to flag, once for each; or the value of --correct that means right.
        Not needed for 0/1, -1/1 and true/false.
    negative
        Each other class, when there are more than two.
    ignore
        A label whose rows are not cases, such as -100; once for each.
    direction
        Whether higher or lower scores are flagged or, in a selective task, answered.
    scale
        probability turns calibration on; log says that --probabilities are logits.
    correct
        Selective: the column that says whether each answer was right.
    prediction
        The column of predicted classes. In a binary task, the score is that class's probability.
    probabilities
        With several classes: CLASS=COLUMN, once for each class; or a pattern such as "p_*".
    false_positive
        The cost of a false alarm.
    false_negative
        The cost of a miss.
    error
        With several classes: the cost of a wrong answer.
    abstain
        The cost of a review or of declining to answer.
    threshold
        The threshold that you already have. Without it, signoff chooses one.
    abstain_from
        With --threshold and --abstain, the score at which the review band begins.
    confidence
        The confidence of each bound, such as 0.99 or 99%. The default is 95%.
    baseline
        The column with the scores of the model to compare with.
    baseline_threshold
        The threshold of that model. Without it, signoff chooses one.
    test
        A file of test rows. DATA then holds the validation rows.
    split
        A column whose values are validation and test.
    test_share
        Or the share of DATA to set aside as test rows, such as 0.5.
    prevalence
        The share of positives in service, if the rows were drawn by class; or counts, such as 26/3000.
    weight
        The column of sampling weights, or "none".
    drawn_by
        label says that the rows were picked by their label alone, such as a set of attacks.
    max_weight
        The most that any row could weigh.
    amount
        The column of each case's size, for a gate such as "miss_rate<=0.1 by amount".
    max_amount
        The most that one case counts for or, with --cluster, one cluster.
    id
        A column that is unique to each row.
    groups
        A column to report on value by value; once for each.
    cluster
        A column that marks rows which are not independent, such as a patient; or "none".
    count
        A column that says how many identical cases each row stands for.
    benchmark
        These test rows will also judge later versions, none of which is tuned on them.
    missing
        drop counts a row that lacks a value as the worst case; random says that it is missing by chance.
    missing_values
        Another spelling of a missing value, such as -999; once for each.
    name
        The model's name. By default, that of the file or its folder.
    model_version
        The model's version.
    header
        Whether the first row names the columns. With none, they are 0, 1 and so on.
    encoding
        The text encoding, if it is not UTF-8.
    sheet
        The sheet of a workbook.
    """

    task: Literal["binary", "multiclass", "selective"] | None = None
    score: str | None = None
    label: str | None = None
    positive: list[str] | None = None
    negative: list[str] | None = None
    ignore: list[str] | None = None
    direction: Literal["higher", "lower"] | None = None
    scale: Literal["score", "probability", "log"] | None = None
    correct: str | None = None
    prediction: str | None = None
    probabilities: list[str] | None = None
    false_positive: str | None = None
    false_negative: str | None = None
    error: str | None = None
    abstain: str | None = None
    gate: Annotated[list[str] | None, Parameter(help=_GATE_HELP)] = None
    threshold: str | None = None
    abstain_from: str | None = None
    confidence: str | None = None
    baseline: str | None = None
    baseline_threshold: str | None = None
    test: Path | None = None
    split: str | None = None
    test_share: str | None = None
    prevalence: str | None = None
    weight: str | None = None
    drawn_by: Literal["label"] | None = None
    max_weight: float | None = None
    amount: str | None = None
    max_amount: float | None = None
    id: str | None = None
    cluster: str | None = None
    groups: list[str] | None = None
    count: str | None = None
    benchmark: Annotated[bool | None, Parameter(negative="--no-benchmark")] = None
    missing: Literal["refuse", "drop", "random"] | None = None
    missing_values: list[str] | None = None
    name: str | None = None
    model_version: Annotated[str | None, Parameter(alias="--version")] = None
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    encoding: str | None = None
    sheet: str | None = None

    def given(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if value is not None}


NO_OPTIONS = Options()


@contextmanager
def in_terms_of_options() -> Iterator[None]:
    """Add the options to an error whose remedy names keys of [data], for which there is no file here."""
    try:
        yield
    except (ConfigError, DataError) as error:
        message = str(error)
        options = [option for key, option in _OPTION_FOR.items() if key in message]
        names_a_table = re.search(
            r"\[(data|baseline)\]|policy\.(threshold|abstain_from)|baseline\.score", message
        )
        if not names_a_table and "`" not in message:
            raise
        keys = re.findall(
            r"`(positive|negative|ignore|missing_values|encoding|sheet|weight|id|cluster)`", message
        )
        options[:0] = [f"--{key.replace('_', '-')}" for key in dict.fromkeys(keys)]
        examples = ", ".join(options or ["--score COLUMN", "--label COLUMN"])
        raise type(error)(f"{message}\nWith no configuration, such keys are options: {examples}.") from None
