"""Which columns a configuration needs, and where they are in a header."""

import difflib
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from signoff.errors import ConfigError, DataError
from signoff.inputs.columns.nested import Steps, split_name
from signoff.inputs.config.schema import Config
from signoff.inputs.messages import listed, shown

Needs: TypeAlias = dict[str, str]  # each role, and the name of the column that plays it
GROUP, CLASS = "group:", "class:"  # begin the role of a group column and of a class's probability
BASELINE_ANSWER = "baseline answer"
TAG = "tag:"  # begins the role of a number that is given to each row, and follows it through the reader
NOT_DUE = TAG + "not due"  # true where a label is still to come
UNPLACED = TAG + "unplaced"  # true where a row lacks the split or the time that says whether it is judged
MAX_PROBABILITIES = 10_000
TWINS_REMEDY = "Rename all but one."


@dataclass(frozen=True)
class Place:
    """Where a role's values are."""

    position: int
    steps: Steps = ()  # into a column of lists or objects
    twins: tuple[int, ...] = ()  # other columns of that name, which must hold the same values


def needs_of(config: Config) -> Needs:
    data, classes = config.data, config.data.probabilities or {}
    if len(classes) > MAX_PROBABILITIES:
        raise ConfigError(
            f"`probabilities` has more than {MAX_PROBABILITIES:,} classes. "
            "Give the top class as `prediction` and its probability as `score`."
        )
    roles = {
        "score": None if classes or not config.has_threshold else data.score,
        **{CLASS + name: column for name, column in classes.items()},
        "label": data.label_column,
        "baseline": config.baseline.score if config.baseline else None,
        BASELINE_ANSWER: config.baseline.correct or config.baseline.prediction if config.baseline else None,
        **{key: getattr(data, key) for key in ("action", "prediction", "id", "cluster", "count", "split")},
        **{key: getattr(data, key) or None for key in ("weight", "amount", "time")},
        **{GROUP + name: name for name in config.group_columns},
    }
    return {role: name for role, name in roles.items() if name}


def is_score(role: str) -> bool:
    return role in ("score", "baseline") or role.startswith(CLASS)


def is_label(role: str) -> bool:
    """Say whether a role is a label's. Where several targets share a source, it is "label:NAME"."""
    return role.partition(":")[0] == "label"


def shared_role(role: str, name: str) -> str:
    """Return a role of its own for each column that may differ between targets. A score stays a number."""
    if is_score(role):
        return CLASS + name
    return f"{role}:{name}" if role in ("label", "prediction", "action", BASELINE_ANSWER) else role


def is_number(role: str) -> bool:
    return is_score(role) or role in ("weight", "amount")


def folded(name: str) -> str:
    """Spell a header without what people vary, or the # that NumPy's savetxt puts first."""
    return " ".join(unicodedata.normalize("NFC", name).lstrip("#\ufeff").casefold().split())


def column_names(name: str) -> list[str]:
    """List the columns that a name may mean, folded: itself, or one that it leads into."""
    return [folded(name), *(folded(column) for column, _ in split_name(name))]


def present(needs: Needs, header: Iterable[str]) -> Needs:
    names = set(map(folded, header))
    return {role: name for role, name in needs.items() if names.intersection(column_names(name))}


def find_columns(needs: Needs, header: Sequence[str], source: str, limit: str = "") -> dict[str, Place]:
    """Find each role's column: by its very name, else in another letter case, else as a nested key.

    `limit` says where the search for columns stopped, if one may lie beyond that.
    """
    alike: dict[str, list[int]] = {}
    for position, name in enumerate(header):
        alike.setdefault(folded(name), []).append(position)
    found = {}
    for role, name in needs.items():
        ways = [(name, ()), *split_name(name)]
        for column, steps in [way for way in ways if folded(way[0]) in alike][:1]:
            candidates = alike[folded(column)]
            first, *others = [at for at in candidates if header[at].strip() == column] or candidates
            if others and steps:
                raise DataError(
                    f"{source}: {len(others) + 1} columns are called {shown(column)}. {TWINS_REMEDY}"
                )
            found[role] = Place(first, steps, tuple(others))
    if absent := [name for role, name in needs.items() if role not in found]:
        near = difflib.get_close_matches(absent[0], [name[:200] for name in header], 1)
        raise DataError(
            f"{source}: no column {listed(dict.fromkeys(absent))}. "
            f"Its columns are {listed(header, 20) or 'none'}. "
            + (f"Did you mean {shown(near[0])}? " if near else "")
            + f"Name the right ones in [data]. {limit}".rstrip()
        )
    _refuse_double_use(found, needs, source)
    return found


def _refuse_double_use(found: dict[str, Place], needs: Needs, source: str) -> None:
    """Refuse one column in two roles, since compared with itself it would make a perfect model."""
    taken: dict[Place, str] = {}
    for role, place in found.items():
        if role in ("score", "label", "prediction", "action") or role.startswith(CLASS):
            if place in taken:
                raise ConfigError(
                    f"{source}: column {shown(needs[role])} is named for both {shown(taken[place])} "
                    f"and {shown(role)}. Give each its own column in [data]."
                )
            taken[place] = role
