"""What a result offers in Python, whether it has one target or several."""

import html
import os
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, Self

from signoff.errors import NotPassed
from signoff.report.record.folder import replacing


class Handle:
    if TYPE_CHECKING:

        def write_into(self, empty_folder: Path, *, with_pdf: bool) -> list[str]: ...

        def in_brief(self) -> list[tuple[str, str]]: ...

    def write(self, folder: str | os.PathLike[str], *, pdf: bool = True) -> dict[str, Path]:
        """Write the report's files, all or nothing, and return their paths by name."""
        with replacing(Path(folder)) as staged:
            names = self.write_into(staged, with_pdf=pdf)
        return {name: Path(folder, name) for name in names}

    def require(self) -> Self:
        """This result, if its verdict is a pass.

        Raises
        ------
        NotPassed
            With the summary, for a fail, an inconclusive result, a draft or a result with no gates.
        """
        __tracebackhide__ = True  # so that pytest shows the caller's line
        if vars(self)["verdict"] != "pass":
            raise NotPassed(f"The verdict is not a pass.\n{self}")
        return self

    def __bool__(self) -> NoReturn:
        raise TypeError(
            'A result is neither true nor false. Call result.require(), or test result.verdict == "pass".'
        )

    def __str__(self) -> str:
        return "\n".join(f"{label:<9}{text}" for label, text in self.in_brief())


def framed(page: str) -> str:
    """In a frame that keeps its styles from the notebook's."""
    return (
        f'<iframe sandbox srcdoc="{html.escape(page)}" title="Decision summary" '
        'style="width:100%;height:64em;border:0"></iframe>'
    )
