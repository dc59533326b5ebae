"""The one result, as Python users hold it: a record with its tables, figures and files."""

import html
import os
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, Self

import polars as pl

from signoff.errors import NotPassed
from signoff.inputs.config.schema import Config, Model
from signoff.metrics.bounds.outcome import Counts, Outcome
from signoff.metrics.choice.search import Optimum
from signoff.metrics.core.estimate import Estimate
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.assessment import Assessment, Comparison
from signoff.metrics.describe.averages import Averages
from signoff.metrics.describe.calibration import Calibration
from signoff.metrics.describe.ranking import Ranking
from signoff.metrics.gates.results import GateResult, Verdict
from signoff.report import exports
from signoff.report.record.folder import replacing
from signoff.report.record.manifest import SUMMARY
from signoff.report.record.thresholds import Tables
from signoff.report.render.charts import to_figures, to_urls
from signoff.report.render.document import Document, Media
from signoff.report.render.messages import Wording
from signoff.report.study.assumptions import Assumption
from signoff.report.study.basis import EvidenceLevel
from signoff.report.study.judgement import Caution, Joint, Period, Status
from signoff.report.text import beside_labels
from signoff.report.writer import Contents, refuse_sign_off, write_into

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result:
    """Everything that a sign-off or a check says. It has the fields of its result.json."""

    digest: str
    issued: datetime
    model: Model
    settings: Config
    warnings: tuple[Caution, ...]
    exit_status: int

    # A sign-off has the first two. With several targets, the rest are those of each of `targets`.
    verdict: Verdict | None
    evidence: EvidenceLevel
    policy: Policy | None
    gates: tuple[GateResult, ...]
    measures: dict[str, Estimate]
    bounds_hold: bool
    assumptions: tuple[Assumption, ...]
    counts: Counts
    outcome: Outcome | None
    optimum: Optimum
    ranking: Ranking
    groups: dict[str, dict[str, Assessment]]
    classes: dict[str, Assessment]
    averages: Averages | None
    comparison: Comparison | None
    calibration: Calibration | None
    open_rows: dict[str, list[str]]  # the ids of a drawn sample that are missing, disputed or unknown

    # A check has these.
    status: Status
    periods: tuple[Period, ...]

    contents: Contents
    _is_asked_for_by_name: bool

    def __init__(self, contents: Contents, *, is_asked_for_by_name: bool = False) -> None:
        vars(self).update(contents=contents, _is_asked_for_by_name=is_asked_for_by_name)

    @staticmethod
    def of(contents: Contents) -> "Result":
        return JointResult(contents) if contents.record.targets else Result(contents)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "contents":
            raise AttributeError(name)
        record = self.contents.record
        for source in (record,) if record.targets else (record.parts[0], record):
            if name != "targets" and hasattr(source, name):
                return getattr(source, name)
        hint = " Each of its `targets` has that." if hasattr(record.parts[0], name) else ""
        raise AttributeError(f"This result has no {name!r}.{hint}")

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("A result cannot be changed.")

    def write(self, folder: str | os.PathLike[str], *, pdf: bool = True) -> dict[str, Path]:
        """Write the files, all or nothing, and return their paths by name.

        Parameters
        ----------
        folder
            Where to write. An earlier result with a verdict is set aside, and no other file is replaced.
        pdf
            Whether to write the PDF too.
        """
        with replacing(Path(folder)) as staged:
            if self.contents.record.watches:
                refuse_sign_off(Path(folder))
            names = write_into(staged, self.contents, with_pdf=pdf)
        return {name: Path(folder, name) for name in names}

    def require(self) -> Self:
        """Return this result if its verdict is a pass or, for a check, if its limits hold.

        Raises
        ------
        NotPassed
            With the summary, for anything else: a draft or a result with no gates too.
        """
        __tracebackhide__ = True  # so that pytest shows the caller's line
        record = self.contents.record
        if record.watches and record.status != "holds":
            raise NotPassed(f"The limits are not shown to hold.\n{self}")
        if record.watches and record.part_of and not self._is_asked_for_by_name:
            raise NotPassed(f"This is the check of one target. Load that of them all.\n{self}")
        # A stored part could be mistaken for the model, so it passes only if the whole did.
        whole = record.part_of if record.part_of and not self._is_asked_for_by_name else record
        if record.findings and not (record.verdict == "pass" and whole.verdict == "pass"):
            raise NotPassed(f"The verdict is not a pass.\n{self}")
        return self

    def tables(self) -> dict[str, pl.DataFrame]:
        """Return the thresholds, measures, gates and groups as Polars frames.

        With several targets each frame begins with a column `target`, and in a check with `period`.
        """
        return exports.frames(self.contents)

    def metrics(self) -> dict[str, float]:
        """Return the measures, and those of their bounds that hold, as a flat dict for a tracker.

        With several targets each key begins with the target's name, as in "af/recall". A check gives those
        of its latest period that could be judged.
        """
        return exports.flat(self.contents.record)

    def figures(self) -> dict[str, "Figure"]:
        """Return the figures by name, as new matplotlib figures that pyplot does not know of."""
        return to_figures(exports.charts(self.contents))

    def markdown(self) -> str:
        """Return page 1 in short, as in summary.md."""
        stored = self.contents.loaded.get(SUMMARY)
        return stored.decode() if stored else Wording(self.contents.record).markdown()

    def in_brief(self) -> list[tuple[str, str]]:
        """Return the labelled lines that the command prints."""
        return Wording(self.contents.record).in_brief()

    def __bool__(self) -> NoReturn:
        field = "status" if self.contents.record.watches else 'verdict == "pass"'
        raise TypeError(f"A result is neither true nor false. Call result.require(), or test result.{field}.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Result) and self.contents.stored == other.contents.stored

    def __hash__(self) -> int:
        return hash(self.digest)

    def __str__(self) -> str:
        return beside_labels(self.in_brief())

    def __repr__(self) -> str:
        record = self.contents.record
        said = (
            f"{record.status}, {len(record.periods)} periods"
            if record.watches
            else f"verdict {record.verdict}"
        )
        said += f", {len(record.targets)} targets" if record.targets else ""
        said += f", {record.evidence} evidence" if record.findings and not record.targets else ""
        return f"<{type(self).__name__} {record.model.name!r} {record.model.version!r}: {said}>"

    def _repr_html_(self) -> str:
        """Return page 1, in a frame that keeps its styles from the notebook's."""
        contents = self.contents
        document = Document(
            contents.record, {} if contents.record.targets else contents.tables, contents.branding
        )
        page = document.render("notebook", Media(to_urls(document.charts("notebook"))))
        return (
            f'<iframe sandbox srcdoc="{html.escape(page)}" title="Decision summary" '
            'style="width:100%;height:64em;border:0"></iframe>'
        )


class JointResult(Result):
    """A result for several targets."""

    joint: Joint | None

    @cached_property
    def targets(self) -> dict[str, Result]:
        """Return a result for each target. What such a one writes says that it is only a part."""
        contents, found = self.contents, {}
        for name in contents.record.targets:
            record, stored = contents.record.part(name).sealed()
            tables: dict[str | None, Tables] = (
                {None: contents.tables[name]} if name in contents.tables else {}
            )
            part = replace(contents, record=record, stored=stored, tables=tables, loaded={})
            found[name] = Result(part, is_asked_for_by_name=True)
        return found
