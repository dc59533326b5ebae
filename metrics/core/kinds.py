"""The three kinds of policy, each one row of a table."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias, get_args

from signoff.metrics.core.cells import Action, Cell

Kind: TypeAlias = Literal["threshold", "band", "selective"]
PriceName: TypeAlias = Literal["false_negative", "error", "abstain"]
MeasureName: TypeAlias = Literal[
    "recall",
    "miss_rate",
    "false_positive_rate",
    "specificity",
    "precision",
    "npv",
    "risk",
    "flag_rate",
    "coverage",
    "abstain_rate",
    "cost",
    "f1",
    "roc_auc",
    "observed_to_expected",
    "accuracy",
]
OtherName: TypeAlias = Literal["sensitivity", "tpr", "fnr", "fpr", "tnr", "ppv"]

MEASURE_NAMES: tuple[MeasureName, ...] = get_args(MeasureName)
FREE_OF_POLICY: tuple[MeasureName, ...] = ("roc_auc", "observed_to_expected")  # no threshold moves these
ONLY_IF_GATED: tuple[MeasureName, ...] = ("f1", *FREE_OF_POLICY, "accuracy")
OTHER_NAMES: dict[str, MeasureName] = {
    "sensitivity": "recall",
    "tpr": "recall",
    "fnr": "miss_rate",
    "fpr": "false_positive_rate",
    "tnr": "specificity",
    "ppv": "precision",
}
_BINARY = tuple(name for name in MEASURE_NAMES if name not in ONLY_IF_GATED)


@dataclass(frozen=True, kw_only=True)
class Traits:
    actions: tuple[Action, ...]  # from the highest scores to the lowest
    action_names: dict[Action, str]  # as policy.json has them
    measures: tuple[MeasureName, ...]
    constant: tuple[MeasureName, ...] = ()  # the same for every policy, so not worth showing
    key_measures: tuple[MeasureName, ...]  # they sum a policy up when there are no gates
    listed: tuple[MeasureName, MeasureName]  # beside the counts of each threshold
    by_group: tuple[MeasureName, ...]
    watched: tuple[MeasureName, ...]  # for drift
    varied_prices: tuple[PriceName, ...]  # a false positive, or an error, sets the scale

    @property
    def edges(self) -> int:
        return len(self.actions) - 1

    @property
    def gateable(self) -> tuple[MeasureName, ...]:
        return (
            *self.measures,
            *(ONLY_IF_GATED if "recall" in self.measures else (*FREE_OF_POLICY, "accuracy")),
        )

    @property
    def cells(self) -> list[Cell]:
        return [cell for action in self.actions for cell in action.cells]


KINDS: dict[Kind, Traits] = {
    "threshold": Traits(
        actions=(Action.FLAG, Action.CLEAR),
        action_names={Action.FLAG: "flag", Action.CLEAR: "clear"},
        measures=_BINARY,
        constant=("coverage", "abstain_rate"),
        key_measures=("recall", "precision", "false_positive_rate"),
        listed=("precision", "recall"),
        by_group=("miss_rate", "false_positive_rate", "cost"),
        watched=("recall", "false_positive_rate", "flag_rate", "cost"),
        varied_prices=("false_negative",),
    ),
    "band": Traits(
        actions=(Action.FLAG, Action.ABSTAIN, Action.CLEAR),
        action_names={Action.FLAG: "flag", Action.ABSTAIN: "review", Action.CLEAR: "clear"},
        measures=_BINARY,
        key_measures=("miss_rate", "precision", "abstain_rate"),
        listed=("precision", "recall"),
        by_group=("miss_rate", "false_positive_rate", "coverage", "cost"),
        watched=("recall", "miss_rate", "false_positive_rate", "specificity", "coverage", "cost"),
        varied_prices=("false_negative", "abstain"),
    ),
    "selective": Traits(
        actions=(Action.FLAG, Action.ABSTAIN),
        action_names={Action.FLAG: "answer", Action.ABSTAIN: "abstain"},
        measures=("risk", "coverage", "abstain_rate", "cost"),
        key_measures=("risk", "coverage"),
        listed=("coverage", "risk"),
        by_group=("coverage", "risk", "cost"),
        watched=("risk", "coverage", "cost"),
        varied_prices=("abstain",),
    ),
}


def of_classes(abstains: bool) -> Traits:
    """Return the traits of a multiclass task, which is a selective one that leads with its accuracy."""
    if abstains:
        return replace(KINDS["selective"], key_measures=("accuracy", "risk", "coverage"))
    return replace(
        KINDS["selective"],
        constant=("risk", "coverage", "abstain_rate"),
        key_measures=("accuracy",),
        by_group=("accuracy", "cost"),
        watched=("accuracy", "cost"),
    )
