"""Which columns a configuration needs, and where they are in a header."""

import difflib
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from signoff.errors import ConfigError, DataError
from signoff.inputs.config.schema import Config
from signoff.inputs.messages import listed, shown

Needs: TypeAlias = dict[str, str]  # each role, and the name of the column that plays it
GROUP, CLASS = "group:", "class:"  # begin the role of a group column and of a class's probability
MAX_PROBABILITIES = 10_000


def needs_of(config: Config) -> Needs:
    data, classes = config.data, config.data.probabilities or {}
    if len(classes) > MAX_PROBABILITIES:
        raise ConfigError(
            f"`probabilities` has more than {MAX_PROBABILITIES:,} classes. "
            "Give the top class as `prediction` and its probability as `score`."
        )
    roles = {
        "score": None if classes else data.score,
        **{CLASS + name: column for name, column in classes.items()},
        "label": data.correct or data.label,
        "baseline": config.baseline.score if config.baseline else None,
        **{key: getattr(data, key) for key in ("prediction", "id", "cluster", "count", "split")},
        **{key: getattr(data, key) or None for key in ("weight", "amount", "time")},
        **{GROUP + name: name for name in data.groups},
    }
    return {role: name for role, name in roles.items() if name}


def is_score(role: str) -> bool:
    return role in ("score", "baseline") or role.startswith(CLASS)


def is_number(role: str) -> bool:
    return is_score(role) or role in ("weight", "amount")


def folded(name: str) -> str:
    """A header as people vary it. NumPy's savetxt puts a # before the first."""
    return " ".join(unicodedata.normalize("NFC", name).lstrip("#\ufeff").casefold().split())


def present(needs: Needs, header: Iterable[str]) -> Needs:
    names = set(map(folded, header))
    return {role: name for role, name in needs.items() if folded(name) in names}


def find_columns(needs: Needs, header: Sequence[str], source: str) -> dict[str, int]:
    """The position of each role's column. An exact name wins over one in another letter case."""
    alike: dict[str, list[int]] = {}
    for position, name in enumerate(header):
        alike.setdefault(folded(name), []).append(position)
    if absent := [name for name in needs.values() if folded(name) not in alike]:
        near = difflib.get_close_matches(absent[0], header, 1)
        raise DataError(
            f"{source}: no column {listed(dict.fromkeys(absent))}. "
            f"Its columns are {listed(header, 20) or 'none'}. "
            + (f"Did you mean {shown(near[0])}? " if near else "")
            + "Name the right ones in [data]."
        )
    found = {}
    for role, name in needs.items():
        candidates = alike[folded(name)]
        exact = [position for position in candidates if header[position].strip() == name]
        found[role], *others = exact or candidates
        if others:
            raise DataError(
                f"{source}: {len(others) + 1} columns are called {shown(name)}. Rename all but one."
            )
    _refuse_double_use(found, header, source)
    return found


def _refuse_double_use(found: dict[str, int], header: Sequence[str], source: str) -> None:
    """A column compared with itself would make a perfect model."""
    taken: dict[int, str] = {}
    for role, position in found.items():
        if role in ("score", "label", "prediction") or role.startswith(CLASS):
            if position in taken:
                raise ConfigError(
                    f"{source}: column {shown(header[position])} is named for both {shown(taken[position])} "
                    f"and {shown(role)}. Give each its own column in [data]."
                )
            taken[position] = role
