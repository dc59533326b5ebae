"""The result as Python users hold it: the findings, with their tables, figures and files."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
from pydantic import PrivateAttr

from signoff.errors import StoredError
from signoff.report import exports
from signoff.report.handle import Handle, framed
from signoff.report.outputs import write_files
from signoff.report.record import thresholds
from signoff.report.record.branding import Branding
from signoff.report.render import markdown
from signoff.report.render.charts import figures, to_figures, to_urls
from signoff.report.render.messages import in_brief
from signoff.report.render.pages import Media, Pages
from signoff.report.study.findings import Findings, Tables

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result(Handle, Findings):
    """Everything that a report says. Its fields are those of result.json."""

    _tables: Tables | None = PrivateAttr(None)
    _branding: Branding = PrivateAttr(default_factory=Branding)
    _loaded: Mapping[str, bytes] = PrivateAttr(default_factory=dict)

    @classmethod
    def of(
        cls,
        findings: Findings,
        tables: Tables | None,
        branding: Branding,
        loaded: Mapping[str, bytes] | None = None,
    ) -> "Result":
        result = cls.model_construct(**vars(findings))
        result._tables, result._branding, result._loaded = tables, branding, loaded or {}
        return result

    @property
    def _findings(self) -> Findings:
        """For the templates, which may test it for truth."""
        return self.with_fields()

    @property
    def count_tables(self) -> Tables:
        if self._tables is None:
            raise StoredError(
                "This PDF is too large to carry its threshold tables. Load the report's folder."
            )
        return self._tables

    def write_into(self, empty_folder: Path, **options: Any) -> list[str]:
        return write_files(
            self._findings,
            self.count_tables,
            self._branding,
            empty_folder,
            loaded=self._loaded,
            **options,
        )

    def tables(self) -> dict[str, pl.DataFrame]:
        """The threshold tables, measures, gates and groups as Polars frames."""
        frames = {
            stem: thresholds.frame(table, self.prices).collect()
            for stem, table in thresholds.by_stem(self.count_tables).items()
        }
        return frames | exports.frames(self)

    def figures(self) -> dict[str, "Figure"]:
        """The report's figures by name, as new matplotlib figures that pyplot does not know of."""
        return to_figures(figures.printed(self._findings, self.count_tables, figures.HEIGHT))

    def metrics(self) -> dict[str, float]:
        """The judged rows' measures, and those of their bounds that hold, for an experiment tracker."""
        return exports.flat(self)

    def markdown(self) -> str:
        """Page 1 in short, as in summary.md."""
        return markdown.summary(self._findings)

    def in_brief(self) -> list[tuple[str, str]]:
        """The labelled lines that the command prints."""
        return in_brief(self._findings)

    def __repr__(self) -> str:
        model = self.model
        return f"<Result {model.name!r} {model.version!r}: verdict {self.verdict}, {self.evidence} evidence>"

    def _repr_html_(self) -> str | None:
        """Page 1, in a frame that keeps its styles from the notebook's."""
        if self._tables is None:
            return None
        pages = Pages(self._findings, self._tables, self._branding)
        urls = to_urls(pages.first_page_charts)
        return framed(pages.first_page(Media(urls, {})))
