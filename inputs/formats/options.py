"""What the readers of files need to know of the configuration."""

from dataclasses import dataclass

from signoff.inputs.config.data import Data


@dataclass(frozen=True)
class FileOptions:
    encoding: str
    sheet: str | None
    header: bool | None

    @classmethod
    def of(cls, data: Data) -> "FileOptions":
        return cls(data.encoding, data.sheet, data.header)
