"""What a policy can do with a case, and the six cells in which a case can land."""

from enum import IntEnum


class Action(IntEnum):
    """A selective policy calls flagging answering, and never clears."""

    FLAG = 0
    ABSTAIN = 1
    CLEAR = 2

    @property
    def cells(self) -> tuple["Cell", "Cell"]:
        """Return the cell in which a positive lands, and that in which a negative does."""
        return POSITIVES[self], NEGATIVES[self]


class Cell(IntEnum):
    """A case's action and class. The order is stored: counts and prices are tuples in it."""

    TP = 0
    FP = 1
    ABSTAINED_POSITIVE = 2
    ABSTAINED_NEGATIVE = 3
    FN = 4
    TN = 5

    @property
    def action(self) -> Action:
        return Action(self // 2)

    @property
    def positive(self) -> bool:
        return self % 2 == 0

    def under(self, action: Action) -> "Cell":
        """Return the cell in which the same case would land under another action."""
        as_positive, as_negative = action.cells
        return as_positive if self.positive else as_negative


POSITIVES = (Cell.TP, Cell.ABSTAINED_POSITIVE, Cell.FN)
NEGATIVES = (Cell.FP, Cell.ABSTAINED_NEGATIVE, Cell.TN)
FLAGGED = Action.FLAG.cells
ABSTAINED = Action.ABSTAIN.cells
CLEARED = Action.CLEAR.cells
ANSWERED = FLAGGED + CLEARED
WRONG = (Cell.FP, Cell.FN)
EVERY = POSITIVES + NEGATIVES

# A sample has three more cells if some rows have a score but no label.
UNLABELLED = {action: len(Cell) + action for action in Action}
