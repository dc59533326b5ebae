"""The result for a model with several labels, as Python users hold it, and its files."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import polars as pl
from pydantic import PrivateAttr

from signoff.report.handle import Handle, framed
from signoff.report.outputs import finish, for_signing, table_attachments, write_table
from signoff.report.record import format2, joint_format, thresholds
from signoff.report.record.branding import Branding
from signoff.report.record.canonical import to_bytes
from signoff.report.record.joint_format import file_of
from signoff.report.record.manifest import HTML, PDF, POLICY, RESULT, SUMMARY
from signoff.report.render.charts import to_urls
from signoff.report.render.press import Press, press_here
from signoff.report.render.target_pages import TargetMessages, TargetPages
from signoff.report.result import Result
from signoff.report.study.findings import Tables
from signoff.report.study.targets import JointFindings


class JointResult(Handle, JointFindings):
    """One verdict on several targets. `targets` has a `Result` for each."""

    targets: dict[str, Result]  # type: ignore[assignment]
    _findings: JointFindings = PrivateAttr()
    _branding: Branding = PrivateAttr(default_factory=Branding)
    _loaded: Mapping[str, bytes] = PrivateAttr(default_factory=dict)

    @classmethod
    def of(
        cls,
        findings: JointFindings,
        tables: Mapping[str, Tables | None],
        branding: Branding,
        loaded: Mapping[str, bytes] | None = None,
    ) -> "JointResult":
        targets = {name: Result.of(own, tables[name], branding) for name, own in findings.targets.items()}
        result = cls.model_construct(**vars(findings.with_fields(targets=targets)))
        result._findings, result._branding, result._loaded = findings, branding, loaded or {}
        return result

    def write_into(
        self,
        empty_folder: Path,
        *,
        with_pdf: bool = True,
        press: Press = press_here,
        progress: Callable[[str], None] = lambda step: None,
    ) -> list[str]:
        """A file that was loaded from a stored report is written back untouched."""
        f, loaded = self._findings, self._loaded
        tables = {name: own.count_tables for name, own in self.targets.items()}
        every = [
            (name, stem, table)
            for name, own in tables.items()
            for stem, table in thresholds.by_stem(own).items()
        ]
        suffix = (
            "csv" if sum(len(own.judged) for own in tables.values()) < thresholds.CSV_UP_TO else "parquet"
        )
        suffix = next((name.rpartition(".")[2] for name in loaded if name.startswith("thresholds.")), suffix)
        progress("Writing the tables and drawing")
        with ThreadPoolExecutor(1) as aside:
            writing = [
                aside.submit(
                    write_table,
                    table,
                    f.targets[name].prices,
                    empty_folder / file_of(name, f"{stem}.{suffix}"),
                    loaded,
                )
                for name, stem, table in every
            ]
            pages = TargetPages(f, tables, self._branding)
            urls, records = to_urls(pages.charts, press), self._records(tables)
        contents = {HTML: loaded.get(HTML) or pages.render("screen", urls).encode()}
        if with_pdf:
            progress("Laying out the PDF")
            attached = dict(records)
            if sum(thresholds.bulk(table) for *_, table in every) < thresholds.ATTACHED_UP_TO:
                for name, own in tables.items():
                    attached |= {
                        file_of(name, key): value
                        for key, value in table_attachments(f.targets[name], own).items()
                    }
            printed = loaded.get(PDF) or for_signing(
                f,
                partial(pages.render, "paper", urls),
                attachments=attached,
                signers=pages.signers,
                is_crowded=len(f.targets) > 20,
                press=press,
            )
            contents = {PDF: printed} | contents
        contents |= (
            records | dict(self._branding.files) | {SUMMARY: loaded.get(SUMMARY) or self.markdown().encode()}
        )
        return finish(empty_folder, contents, [each.result() for each in writing], f.digest, f.provenance)

    def _records(self, tables: Mapping[str, Tables]) -> dict[str, bytes]:
        f, loaded = self._findings, self._loaded
        policies = {
            name: format2.policy({}, own, tables[name].choosing, []) for name, own in f.targets.items()
        }
        policy = joint_format.policy_of(f, {name: own for name, own in policies.items() if own})
        return {RESULT: loaded.get(RESULT) or to_bytes(f), POLICY: loaded.get(POLICY) or to_bytes(policy)}

    def tables(self) -> dict[str, pl.DataFrame]:
        """Each target's frames, one below the other, with a first column `target`."""
        frames = {name: own.tables() for name, own in self.targets.items()}
        return {
            key: pl.concat(
                [
                    own[key].select(pl.lit(name).alias("target"), pl.all())
                    for name, own in frames.items()
                    if key in own
                ],
                how="diagonal_relaxed",
            )
            for key in dict.fromkeys(key for own in frames.values() for key in own)
        }

    def metrics(self) -> dict[str, float]:
        """Each target's, as in "NAME/recall"."""
        found = {
            f"{name}/{key}": value
            for name, own in self.targets.items()
            for key, value in own.metrics().items()
        }
        return ({"passed": float(self.verdict == "pass")} if self.verdict else {}) | found

    def markdown(self) -> str:
        """Page 1 in short, as in summary.md."""
        return TargetMessages(self._findings).markdown()

    def in_brief(self) -> list[tuple[str, str]]:
        """The labelled lines that the command prints."""
        return TargetMessages(self._findings).in_brief()

    def __repr__(self) -> str:
        named = f"{self.model.name!r} {self.model.version!r}"
        return f"<JointResult {named}: verdict {self.verdict}, {len(self.targets)} targets>"

    def _repr_html_(self) -> str:
        return framed(TargetPages(self._findings, {}, self._branding).render("notebook", {}))
