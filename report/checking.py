"""`signoff.check`, and its result. The command calls it too."""

import html
import os
from collections.abc import Callable, Mapping
from datetime import date
from pathlib import Path
from typing import Any, get_args

from pydantic import PrivateAttr

from signoff.errors import ConfigError, OutputError
from signoff.inputs.config.keys import as_moment
from signoff.inputs.config.schema import Config
from signoff.inputs.periods import Every
from signoff.report.record import check_format, stored
from signoff.report.record.branding import Branding
from signoff.report.record.canonical import to_bytes
from signoff.report.record.check_intake import take_in
from signoff.report.record.deployed import load_policy
from signoff.report.record.folder import replacing
from signoff.report.record.manifest import HTML, MANIFEST, PDF, RESULT, Manifest
from signoff.report.render import pdf as printer
from signoff.report.render.check_pages import CheckMessages, CheckPages
from signoff.report.render.painter import Painter, paint_here
from signoff.report.service.findings import CheckFindings, Request
from signoff.report.service.judging import findings_from
from signoff.report.study.provenance import source_file

_LONGEST_NAME = 60
_TALLIES_ATTACHED_UP_TO = 10_000_000  # bytes, which shrink to a fifth


class Check(CheckFindings):
    """Everything that a check in service says. Its fields are those of its result.json."""

    _tallies: bytes = PrivateAttr(b"")
    _branding: Branding = PrivateAttr(default_factory=Branding)

    def write(self, folder: str | os.PathLike[str], *, pdf: bool = True) -> dict[str, Path]:
        """Write the check's files, all or nothing, and return their paths by name."""
        with replacing(Path(folder)) as staged:
            refuse_sign_off(Path(folder))
            names = self.write_into(staged, with_pdf=pdf)
        return {name: Path(folder, name) for name in names}

    def write_into(self, empty_folder: Path, *, with_pdf: bool, painter: Painter = paint_here) -> list[str]:
        pages = CheckPages(self, self._branding)
        drawing = painter(pages.charts)
        records = {RESULT: to_bytes(self.with_fields()), check_format.TALLIES: self._tallies}
        if with_pdf:
            printer.library()
        urls, contents = drawing(), {}
        if with_pdf:
            small = len(self._tallies) <= _TALLIES_ATTACHED_UP_TO
            contents[PDF] = printer.render(
                lambda _, fonts: pages.render("paper", urls, fonts),
                tightest=0,
                attachments=records if small else {RESULT: records[RESULT]},
                signers=(),
                issued=self.issued,
                identifier=self.digest,
            )
        contents |= {HTML: pages.render("screen", urls, []).encode(), **records, **self._branding.files}
        for name, content in contents.items():
            (empty_folder / name).write_bytes(content)
        manifest = Manifest(
            result_digest=self.digest,
            inputs=self.provenance.files,
            outputs=tuple(source_file(empty_folder / name) for name in contents),
            versions=self.provenance.versions,
        )
        (empty_folder / MANIFEST).write_bytes(manifest.to_bytes())
        return [*contents, MANIFEST]

    def __bool__(self) -> bool:
        raise TypeError("A check is neither true nor false. Look at its status, or its exit_status.")

    def __str__(self) -> str:
        return "\n".join(f"{label:<9}{text}" for label, text in CheckMessages(self).in_brief())

    def __repr__(self) -> str:
        return (
            f"<Check {self.model.name!r} {self.model.version!r}: {self.status}, {len(self.periods)} periods>"
        )

    def _repr_html_(self) -> str:
        pages = CheckPages(self, self._branding)
        source = html.escape(pages.render("screen", paint_here(pages.charts)(), []))
        return (
            f'<iframe sandbox srcdoc="{source}" title="Check in service" '
            'style="width:100%;height:64em;border:0"></iframe>'
        )


def check(
    data: Any,
    config: Config | Mapping[str, Any] | str | os.PathLike[str] = "signoff.toml",
    *,
    policy: str | os.PathLike[str] | None = None,
    archive: str | os.PathLike[str] | None = None,
    time: str | None = None,
    every: Every | None = None,
    period: str | None = None,
    as_of: date | str | None = None,
    progress: Callable[[str], None] = lambda step: None,
) -> Check:
    """Judge a policy that was signed off on rows from service, period by period.

    Parameters
    ----------
    data
        A path or a glob, a pandas, Polars or Arrow frame, or a mapping of columns.
    config
        The sign-off's configuration: the path of a TOML file, a mapping of the same shape, or a `Config`.
    policy
        A policy.json, or its report's folder. By default, the archived one of the configured version.
    archive
        Where to look for that; by default the folder `archive`.
    time
        The column of dates, if the configuration names none or another.
    every
        "month", the default, or "week".
    period
        Takes all the rows as one batch, with this name.
    as_of
        The day of the labels, from which `label_delay` counts back. By default, the last time in the rows.
    progress
        Called with the name of each step.

    Raises
    ------
    SignoffError
        For any bad input.
    """
    if isinstance(config, Mapping) and policy and "model" not in config:
        deployed = load_policy(policy, allow_unapproved=True)
        config = {"model": {"name": deployed.model, "version": deployed.version}, **config}
    read = take_in(
        data,
        config,
        _request(every, period, as_of),
        policy=None if policy is None else Path(policy),
        archive=None if archive is None else Path(archive),
        time=time,
        progress=progress,
    )
    findings = findings_from(read.config, read.tallies, read.provenance)
    result = Check.model_construct(**vars(check_format.sealed(CheckMessages(findings).worded())))
    result._tallies, result._branding = check_format.tallies_bytes(read.tallies), read.branding
    return result


def _request(every: Every | None, period: str | None, as_of: date | str | None) -> Request:
    if every not in (None, *get_args(Every)):
        raise ConfigError(f'every is {every!r:.40}. Give "month" or "week".')
    if period is not None and every:
        raise ConfigError("--period takes the rows as one batch, and --every divides them. Give one of them.")
    if period is not None and not 0 < len(str(period).strip()) <= _LONGEST_NAME:
        raise ConfigError(f"--period needs a name of 1 to {_LONGEST_NAME} characters, such as 2027-05.")
    try:
        day = None if as_of is None else as_moment(as_of)[:10]
    except ValueError:
        raise ConfigError(f"--as-of is {as_of!r:.40}. Give a date, such as 2027-08-31.") from None
    if period is None:
        return Request(every=every or "month", batch=None, as_of=day)
    return Request(every=None, batch=str(period).strip(), as_of=day)


def refuse_sign_off(folder: Path) -> None:
    if (folder / RESULT).is_file() and not stored.is_check((folder / RESULT).read_bytes()):
        raise OutputError(f"{folder} holds a sign-off, which a check never replaces. Choose another folder.")
