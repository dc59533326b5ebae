"""What the readers of files need to know of the configuration."""

from dataclasses import dataclass

from signoff.inputs.config.data import Data
from signoff.inputs.dataset import ReadingRules


@dataclass(frozen=True)
class FileOptions:
    encoding: str
    sheet: str | None
    header: bool | None
    rules: ReadingRules

    @classmethod
    def of(cls, data: Data, rules: ReadingRules) -> "FileOptions":
        return cls(data.encoding, data.sheet, data.header, rules)
