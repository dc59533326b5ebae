"""Recognises a column of actions by its words."""

from signoff.inputs.columns.texts import NO_VALUE
from signoff.inputs.preview import ColumnPreview

_WORDS = {
    "flag": ("flag", "flagged", "block", "blocked", "deny", "decline", "reject", "unsafe"),
    "review": ("review", "unsure", "uncertain", "escalate", "refer"),
    "clear": ("clear", "cleared", "allow", "allowed", "approve", "accept", "ok", "safe"),
}
_ACTIONS = {word: action for action, words in _WORDS.items() for word in words}
_LIKE_TRUTH = ("label", "truth", "gold", "actual")


def actions_in(column: ColumnPreview) -> dict[str, list[str]]:
    """Return a column's words for each action, or nothing unless all of its values are such words."""
    words = sorted({value.lower() for value in column.values if value not in NO_VALUE})
    is_the_truth = any(word in column.name.lower() for word in _LIKE_TRUTH)
    if is_the_truth or not set(words) <= _ACTIONS.keys():
        return {}
    found = {action: [word for word in words if _ACTIONS[word] == action] for action in _WORDS}
    return {action: own for action, own in found.items() if own}
