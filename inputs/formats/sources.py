"""A source is whatever holds one split, or both: a frame, a file or several parts."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path

from signoff.errors import DataError
from signoff.inputs.columns.column import Batch, Column
from signoff.inputs.columns.missing import blanked
from signoff.inputs.columns.roles import Needs
from signoff.inputs.columns.times import Every
from signoff.inputs.config.data import Data
from signoff.inputs.dataset import ScoreType
from signoff.inputs.formats.ahead import ahead
from signoff.inputs.formats.opening import Hasher, open_file
from signoff.inputs.formats.paths import file_errors, find_files
from signoff.inputs.formats.table import FileOptions, Table
from signoff.inputs.messages import joined, printable

MAX_ENTRIES = 50_000_000  # that are held of one split


def too_many_entries(name: str) -> DataError:
    return DataError(
        f"{name}: more than {MAX_ENTRIES:,} distinct combinations of score, label, cluster, groups, weight "
        "and amount. "
        "Set `resolution` in [data], such as 1e-6, or a coarser one, and in [baseline] too; "
        "or use fewer of those columns."
    )


class Source(ABC):
    is_spark = False  # so its ids are checked and probed in Spark
    is_tallied = False  # alike rows come as one, with their number as `repeats`, and without their ids

    def __init__(self, name: str) -> None:
        self.name = name
        self.notes: list[str] = []
        self.scored_from: set[Path] = set()  # the files that have given it scores
        self.header: dict[str, None] = {}  # the names of the columns that it has met so far
        self.settled_until = math.inf  # later rows are left out, so Spark must not merge them with others

    @property
    def score_types(self) -> set[ScoreType]:
        """Return the types that the scores had, if the batches no longer show them."""
        return set()

    @property
    def unabridged(self) -> "Source":
        """Return the source that has every column, which is another if this one holds only some."""
        return self

    @abstractmethod
    def batches(self, needs: Needs) -> Iterator[Batch]:
        """Yield the rows. This may be called again, to find the lines of a fault in the whole."""

    def keep_periods_apart(self, every: Every | None) -> None:  # noqa: B027
        """Tell a source that tallies its rows that they will be divided into months or weeks."""

    def ahead_of(self, role: str, needs: Needs) -> Iterator[Batch]:
        """Yield every row's value for one role, before or while the rows are read."""
        return self.batches(needs)

    def whole_column(self, role: str, needs: Needs, data: Data) -> Iterator[Column]:
        """Yield the parts of a column whose meaning only all of its rows can settle."""
        return (blanked({role: batch[role]}, data)[role] for batch in self.ahead_of(role, needs))


class Frame(Source):
    def __init__(self, table: Table) -> None:
        super().__init__(table.origin.name)
        self.table, self.header = table, dict.fromkeys(table.header)

    def batches(self, needs: Needs) -> Iterator[Batch]:
        return self.table.batches(needs)


class Held(Source):
    """Rows that were read before, and still know their lines. `whole` is the source that they are part of."""

    def __init__(self, name: str, columns: Batch, whole: Source | None = None) -> None:
        super().__init__(name)
        self._columns, self._whole = columns, whole
        if whole:
            self.header, self.is_tallied = whole.header, whole.is_tallied

    @property
    def score_types(self) -> set[ScoreType]:
        return self._whole.score_types if self._whole else set()

    def batches(self, needs: Needs) -> Iterator[Batch]:
        yield self._columns

    def ahead_of(self, role: str, needs: Needs) -> Iterator[Batch]:
        """Yield all the rows of the whole source, as any of them may settle how a column is written."""
        return self._whole.ahead_of(role, needs) if self._whole else self.batches(needs)


class Files(Source):
    def __init__(
        self, written: str | Sequence[str], base: Path, options: FileOptions, hasher: Hasher
    ) -> None:
        self.parts, self.options, self.hasher = find_files(written, base), options, hasher
        names = [name for _, name in self.parts]
        by_pattern = isinstance(written, str) and len(names) > 1
        super().__init__(printable(written) if by_pattern else joined(names[:2], len(names)))

    def tables(self, names: Sequence[str]) -> Iterator[Table]:
        for path, name in self.parts:
            with file_errors(name):
                self.hasher.start(path, name)
            yield open_file(path, name, self.options, names)

    def batches(self, needs: Needs) -> Iterator[Batch]:
        for (path, _), table in zip(self.parts, self.tables(list(needs.values())), strict=True):
            for batch in self.read(table, needs):
                self.scored_from.add(path)
                yield batch

    def read(self, table: Table, needs: Needs) -> Iterator[Batch]:
        self.header |= dict.fromkeys(table.names)
        with file_errors(table.origin.name):
            yield from ahead(table.batches(needs))
        self.notes += table.notes
