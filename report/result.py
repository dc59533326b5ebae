"""The result as Python users hold it: the findings, with their tables, figures and files."""

import html
import os
from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
from pydantic import PrivateAttr

from signoff.errors import StoredError
from signoff.report.outputs import write_files
from signoff.report.record import stored, thresholds
from signoff.report.record.branding import LOGOS, STYLESHEET, Branding
from signoff.report.record.folder import replacing
from signoff.report.record.manifest import PDF, RESULT, matches
from signoff.report.render.messages import in_brief
from signoff.report.render.pages import Media, Pages
from signoff.report.render.painter import drawing, paint_here
from signoff.report.study.findings import Findings, Tables

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result(Findings):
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
    def count_tables(self) -> Tables:
        if self._tables is None:
            raise StoredError(
                "This PDF is too large to carry its threshold tables. Load the report's folder."
            )
        return self._tables

    def write(self, folder: str | os.PathLike[str], *, pdf: bool = True) -> dict[str, Path]:
        """Write the report's files, all or nothing, and return their paths by name."""
        with replacing(Path(folder)) as staged:
            names = self.write_into(staged, with_pdf=pdf)
        return {name: Path(folder, name) for name in names}

    def write_into(self, empty_folder: Path, **options: Any) -> list[str]:
        return write_files(
            self.with_fields(),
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
        parts = {(None, None): self.measures} | {
            (column, value): part.measures
            for column, values in self.groups.items()
            for value, part in values.items()
        }
        estimate = {
            "k": pl.Int64,
            "n": pl.Int64,
            "value": pl.Float64,
            "lower": pl.Float64,
            "upper": pl.Float64,
        }
        measured = pl.DataFrame(
            [
                (*place, name, e.k, e.n, e.value, e.lower, e.upper)
                for place, of in parts.items()
                for name, e in of.items()
            ],
            dict.fromkeys(("column", "group", "measure"), pl.String) | estimate,
            orient="row",
        )
        gates = pl.DataFrame(
            [
                (g.measure, g.group, g.limit.side, g.result, g.limit.value, g.estimate.value, g.bound)
                for g in self.gates
            ],
            dict.fromkeys(("measure", "group", "side", "result"), pl.String)
            | dict.fromkeys(("limit", "value", "bound"), pl.Float64),
            orient="row",
        )
        overall = pl.col("column").is_null()
        return frames | {
            "measures": measured.filter(overall).drop("column", "group"),
            "gates": gates,
            "groups": measured.filter(~overall),
        }

    def figures(self) -> dict[str, "Figure"]:
        """The report's figures by name, as new matplotlib figures that pyplot does not know of."""
        pages = Pages(self, self.count_tables, self._branding)
        return {name: drawing().draw(chart) for name, chart in pages.printed_charts.items()}

    def __str__(self) -> str:
        return "\n".join(f"{label:<9}{text}" for label, text in in_brief(self))

    def __repr__(self) -> str:
        model = self.model
        return f"<Result {model.name!r} {model.version!r}: verdict {self.verdict}, {self.evidence} evidence>"

    def _repr_html_(self) -> str | None:
        """Page 1, in a frame that keeps its styles from the notebook's."""
        if self._tables is None:
            return None
        pages = Pages(self, self._tables, self._branding)
        urls = paint_here(pages.first_page_charts)()
        source = html.escape(pages.first_page(Media(urls, {})))
        return (
            f'<iframe sandbox srcdoc="{source}" title="Decision summary" '
            'style="width:100%;height:64em;border:0"></iframe>'
        )


def load(path: str | os.PathLike[str]) -> Result:
    """Read back a report from its folder, its result.json or its PDF. It needs no data.

    Raises
    ------
    StoredError
        If it is not a report, was edited, or is in a newer format.
    """
    files = stored.open_report(Path(path))
    loaded = {RESULT: files[RESULT]}
    findings = stored.intact_record(loaded[RESULT], str(path)).findings
    if not isinstance(files, stored.FolderFiles):
        loaded[PDF] = Path(path).read_bytes()
    elif files.manifest and files.manifest.result_digest == findings.digest:
        present = ((file, files[file.name]) for file in files.manifest.outputs if file.name in files)
        loaded |= {file.name: content for file, content in present if matches(content, file)}
    styled = findings.provenance.sources.get("report")
    branding = Branding({name: files[name] for name in (*LOGOS, STYLESHEET) if styled and name in files})
    return Result.of(findings, stored.read_tables(ChainMap(loaded, files), findings), branding, loaded)  # type: ignore[arg-type]
