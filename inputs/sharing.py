"""Reads a source once for several targets, each of which then takes its own columns."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from signoff.inputs.columns.column import Batch, stacked_batches
from signoff.inputs.columns.roles import BASELINE_ANSWER, CLASS, Needs, find_columns, is_score, needs_of
from signoff.inputs.config.schema import Config
from signoff.inputs.formats.files import Hasher
from signoff.inputs.formats.sources import Files, Frame, Source

_BATCHES_AT_ONCE = 16


class Shared:
    def __init__(self, configs: Iterable[Config]) -> None:
        self.hasher, self._sources = Hasher(), dict[str, Source]()
        self._needs = {_common(role, name): name for each in configs for role, name in needs_of(each).items()}

    def source(self, name: str, opened: Callable[[], Source]) -> Source:
        """Return a source that is read only once, unless it joins files or is in Spark."""
        if name not in self._sources:
            found = opened()
            if not isinstance(found, Files | Frame):
                return found
            self._sources[name] = _ReadOnce(found, self._needs)
        return self._sources[name]

    def close(self) -> None:
        self.hasher.close()


def _common(role: str, name: str) -> str:
    """Return a role of its own for each column that may differ between targets. A score stays a number."""
    if is_score(role):
        return CLASS + name
    return f"{role}:{name}" if role in ("label", "prediction", BASELINE_ANSWER) else role


class _ReadOnce(Source):
    def __init__(self, source: Source, needs: Needs) -> None:
        super().__init__(source.name)
        # A wide file comes in short batches, and every batch has a cost for each target.
        read = source.batches(needs)
        self._batches = [_stacked(some) for some in iter(lambda: list(islice(read, _BATCHES_AT_ONCE)), [])]
        self.notes, self.scored_from, self.header = source.notes, source.scored_from, source.header

    def batches(self, needs: Needs) -> Iterator[Batch]:
        find_columns(needs, list(self.header), self.name)  # it refuses one column for two roles
        for batch in self._batches:
            yield {role: batch[_common(role, name)] for role, name in needs.items()}


def _stacked(batches: list[Batch]) -> Batch:
    return {role: column.in_one_piece() for role, column in stacked_batches(batches).items()}
