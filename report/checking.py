"""`signoff.check`, and its result. The command calls it too."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from pydantic import PrivateAttr

from signoff.errors import ConfigError, DataError, OutputError
from signoff.inputs.config.keys import as_moment
from signoff.inputs.config.schema import Config
from signoff.inputs.messages import shown
from signoff.inputs.periods import Every, has_column
from signoff.report.handle import framed
from signoff.report.outputs import finish
from signoff.report.record import check_format, joint_format, stored
from signoff.report.record.branding import Branding
from signoff.report.record.canonical import to_bytes
from signoff.report.record.check_format import TALLIES
from signoff.report.record.check_intake import Intake, take_in
from signoff.report.record.deployed import load_policy
from signoff.report.record.folder import replacing
from signoff.report.record.intake import Configured
from signoff.report.record.manifest import HTML, PDF, RESULT
from signoff.report.render import pdf as printer
from signoff.report.render.charts import to_urls
from signoff.report.render.check_pages import CheckMessages, CheckPages, JointCheckPages
from signoff.report.render.press import Press, press_here
from signoff.report.service.findings import CheckFindings, Request
from signoff.report.service.judging import findings_from
from signoff.report.service.targets import JointCheckFindings, joined
from signoff.report.study.provenance import without_paths

_LONGEST_NAME = 60
_TALLIES_ATTACHED_UP_TO = 10_000_000  # bytes, which shrink to a fifth


class _Written:
    """What a check offers in Python, whether it has one target or several."""

    if TYPE_CHECKING:
        _findings: CheckFindings | JointCheckFindings
        _tallies: dict[str, bytes]  # by the name of the file
        _branding: Branding

    def _pages(self) -> CheckPages | JointCheckPages:
        f = self._findings
        return (
            CheckPages(f, self._branding)
            if isinstance(f, CheckFindings)
            else JointCheckPages(f, self._branding)
        )

    def write(self, folder: str | os.PathLike[str], *, pdf: bool = True) -> dict[str, Path]:
        """Write the check's files, all or nothing, and return their paths by name."""
        with replacing(Path(folder)) as staged:
            refuse_sign_off(Path(folder))
            names = self.write_into(staged, with_pdf=pdf)
        return {name: Path(folder, name) for name in names}

    def write_into(self, empty_folder: Path, *, with_pdf: bool, press: Press = press_here) -> list[str]:
        f, pages = self._findings, self._pages()
        urls, result, contents = to_urls(pages.charts, press), {RESULT: to_bytes(f)}, {}
        if with_pdf:
            small = sum(map(len, self._tallies.values())) <= _TALLIES_ATTACHED_UP_TO
            contents[PDF] = printer.render(
                lambda _, fonts: pages.render("paper", urls, fonts),
                tightest=0,
                attachments=result | self._tallies if small else result,
                signers=(),
                issued=f.issued,
                identifier=f.digest,
                press=press,
            )
        contents |= {
            HTML: pages.render("screen", urls, []).encode(),
            **result,
            **self._tallies,
            **self._branding.files,
        }
        return finish(empty_folder, contents, (), f.digest, f.provenance)

    def in_brief(self) -> list[tuple[str, str]]:
        """The labelled lines that the command prints."""
        pages = self._pages()
        return pages.messages.in_brief() if isinstance(pages, CheckPages) else pages.in_brief()

    def __bool__(self) -> bool:
        raise TypeError("A check is neither true nor false. Look at its status, or its exit_status.")

    def __str__(self) -> str:
        return "\n".join(f"{label:<9}{text}" for label, text in self.in_brief())

    def __repr__(self) -> str:
        f = self._findings
        return f"<Check {f.model.name!r} {f.model.version!r}: {f.status}, {len(f.periods)} periods>"

    def _repr_html_(self) -> str:
        pages = self._pages()
        return framed(pages.render("screen", to_urls(pages.charts), []))


class Check(_Written, CheckFindings):
    """Everything that a check in service says. Its fields are those of its result.json."""

    _findings: CheckFindings | JointCheckFindings = PrivateAttr()
    _tallies: dict[str, bytes] = PrivateAttr()
    _branding: Branding = PrivateAttr()


class JointCheck(_Written, JointCheckFindings):
    """The same for several targets."""

    _findings: CheckFindings | JointCheckFindings = PrivateAttr()
    _tallies: dict[str, bytes] = PrivateAttr()
    _branding: Branding = PrivateAttr()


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
) -> Check | Any:
    """Judge a policy that was signed off on rows from service, period by period.

    With several targets that gives a `JointCheck`, whose `targets` has the findings of each.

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
    configured, request = Configured.of(config), _request(every, period, as_of)
    targets = configured.by_target()

    def checked(own: Configured) -> tuple[CheckFindings, Intake]:
        try:
            read = take_in(
                data,
                own,
                replace(request, targets=len(targets) or None),
                policy=None if policy is None else Path(policy),
                archive=None if archive is None else Path(archive),
                time=time,
                progress=progress,
            )
        except DataError:
            _explain_missing_weights(data, own.settings)
            raise
        findings = findings_from(read.config, read.tallies, read.provenance)
        return check_format.sealed(CheckMessages(findings).worded()), read

    result: Check | JointCheck
    if targets:
        parts = {name: checked(own) for name, own in targets.items()}
        read = next(iter(parts.values()))[1]
        found = {name: findings for name, (findings, _) in parts.items()}
        whole = joint_format.sealed(joined(found, without_paths(configured.settings), read.provenance))
        result = JointCheck.model_construct(**vars(whole))
        tallies = {joint_format.file_of(name, TALLIES): own.tallies for name, (_, own) in parts.items()}
    else:
        whole, read = checked(configured)
        result, tallies = Check.model_construct(**vars(whole)), {TALLIES: read.tallies}
    result._findings, result._branding = whole, read.branding
    result._tallies = {name: check_format.tallies_bytes(own) for name, own in tallies.items()}
    return result


def _explain_missing_weights(data: Any, config: Config) -> None:
    """A sign-off on down-sampled rows is often checked on a whole log. Only the user knows if this is one."""
    weight = config.data.weight
    has = partial(has_column, data, config)
    if isinstance(weight, str) and has(config.data.score) and not has(weight):
        keys = [f"`{key}`" for key in ("drawn_by", "max_weight") if getattr(config.data, key)]
        raise DataError(
            f"These rows have no column {shown(weight)}, by which the sign-off's rows were weighted. "
            "If they were sampled unevenly too, add it. If they are all the cases, or a plain random "
            "sample, give --config a copy of the configuration with `weight = false`"
            + (f" and no {' or '.join(keys)}." if keys else ".")
        ) from None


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
