"""`signoff sample`."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from signoff.errors import ConfigError, DataError, OutputError, SignoffError
from signoff.phrases import counted
from signoff.report.cli import terminal
from signoff.report.cli.places import CONFIG

if TYPE_CHECKING:
    from signoff.inputs.config.schema import Config
    from signoff.report.intake.sample_file import SampleFile
    from signoff.report.sampling import Drawing, Sample
    from signoff.report.study.draw import FirstSheet, SampleDesign


def sample(config: Path = CONFIG, /, *, seed: int | None = None, again: bool = False) -> None:
    """Say which rows of a pool to label. Run it again to see what is still missing, or for the next round.

    For example, `signoff sample` writes to-label-1.csv, and `signoff report` judges it once it is filled in.

    Parameters
    ----------
    config
        The configuration, which names the pool.
    seed
        Of the draw; 0 by default. Page 1 counts the draws.
    again
        Discard the frozen design, and draw for the configuration as it is now.
    """
    from signoff.report.record.staging import work_area
    from signoff.report.sampling import Drawing

    folder = config.parent
    with terminal.progress() as progress:
        drawing = Drawing(config, None, progress)
        # One run at a time, or the sheet and the design could come from different draws.
        with work_area(folder / ".signoff-sampling", folder):
            lines = _ask_for_labels(drawing, folder, seed, again)
    terminal.labelled(lines, {"Warning": "inconclusive"})


def _ask_for_labels(drawing: "Drawing", folder: Path, seed: int | None, again: bool) -> list[tuple[str, str]]:
    """Write the design and the sheet of the round that is due, and return what to say of it."""
    from signoff.report.intake import sample_file as files
    from signoff.report.intake.labels import open_row_lines
    from signoff.report.ledger import LEDGER_NAME
    from signoff.report.ledger.book import last_look

    ledger, frozen_at = folder / LEDGER_NAME, folder / files.SAMPLE_NAME
    last = None
    with suppress(*[SignoffError] if again else []):  # --again is also the way out of a damaged file
        last = files.read_sample(frozen_at) if frozen_at.exists() else None
    frozen = last.design if last and not again else None
    if not (last and frozen and seed in (None, frozen.seed)):
        found = _anew(drawing, last, ledger, seed, again)
        return _written(found, folder)
    drawing.refuse_changes(frozen)
    found = replace(drawing.entered(frozen, ledger), format=last.format, look=last.look, sheets=last.sheets)
    judged = last_look(ledger, frozen.digest, found.look)
    open_rows, ignored = _progress(drawing, found, folder)
    if judged and judged[0].verdict != "inconclusive":
        return [
            ("Sample", "It has its verdict, so there is nothing more to label."),
            *open_row_lines(open_rows),
        ]
    # The missing labels may yet give a pass in this round, which the next round would forfeit.
    missing = sum(each.sample.unanswered for each in judged if each.sample) - ignored
    if judged and (not missing or (found.look == len(found.rounds) and not open_rows.keys() - {"unknown"})):
        return _written(found.next(), folder)
    waiting = [("Warning", _wait_for(missing))] if judged and found.look < len(found.rounds) else []
    return [*waiting, *_written(found, folder, open_rows)]


def _progress(drawing: "Drawing", found: "Sample", folder: Path) -> tuple[dict[str, list[str]], int]:
    """Return the ids that are still open and the number of ignored labels, once a sheet has been begun."""
    from signoff.report.intake import sample_file as files

    assert drawing.config.sample
    path = folder / files.sheet_name(found.look)
    if drawing.config.sample.labels:
        with suppress(DataError):  # that file may not be there yet
            return drawing.progress_of(found)
    elif path.exists() and not files.is_untouched(path, _hashes(found)):
        return drawing.progress_of(found)
    return {}, 0


def _wait_for(missing: int) -> str:
    lacking = f"lacked {counted(missing, 'label')}" if missing > 0 else "had other labels"
    return f"The last report {lacking}. The next round opens only after a report on all of this one's."


def _written(
    found: "Sample", folder: Path, open_rows: dict[str, list[str]] | None = None
) -> list[tuple[str, str]]:
    """Write this round's sheet unless it is there, and return what to say of it."""
    from signoff.report.intake import sample_file as files
    from signoff.report.intake.labels import open_row_lines

    path, sheet = folder / files.sheet_name(found.look), found.rounds[found.look].content
    sheets = tuple(dict.fromkeys([*found.sheets, files.sheet_hash(sheet)]))
    # The design goes first, since a sheet that is missing can be written again from it.
    if sheets != found.sheets:
        files.write_whole(folder / files.SAMPLE_NAME, replace(found, sheets=sheets).to_bytes())
    if not path.exists():
        files.write_whole(path, sheet)
    *lines, step = found.lines(str(path))
    return [*lines, *open_row_lines(open_rows or {}), step]


def _hashes(found: "Sample") -> set[str]:
    from signoff.report.intake.sample_file import sheet_hash

    return {*found.sheets, *(sheet_hash(each.content) for each in found.rounds.values())}


def _anew(
    drawing: "Drawing", last: "SampleFile | None", ledger: Path, seed: int | None, again: bool
) -> "Sample":
    """Return the first round of a new draw, or the first sheet if that has yet to be filled in."""
    from signoff.report.intake import sample_file as files

    folder, first = ledger.parent, _still_fits(drawing, last, again)
    is_begun = False
    if last and first:
        sheet = folder / files.sheet_name(0)
        labels = drawing.config.sample and drawing.config.sample.labels
        is_blank = not sheet.exists() or files.is_untouched(sheet, last.sheets)
        is_begun = (
            any(folder.glob(labels))
            if labels and not Path(labels).is_absolute()
            else not is_blank or bool(labels)
        )
        if not (is_begun or again) and seed in (None, first.seed):
            return replace(drawing.awaiting(first), sheets=last.sheets)
    first = first if is_begun else drawing.first_sheet(seed or 0)
    if first and not is_begun:
        found = drawing.awaiting(first)
        _delete(_sheets_to_replace(drawing, found, last, folder))
        return found
    design = drawing.new(first.seed if first and seed is None else seed or 0, first, ledger)
    found = drawing.entered(design, None)
    assert drawing.config.sample
    if not (found.can_settle or drawing.config.sample.budget):
        raise ConfigError(
            f"{dict(found.lines())['Warning']} Nothing was drawn; a budget in [sample] draws all the same."
        )
    sheets = _sheets_to_replace(drawing, found, last, folder)
    found = drawing.entered(design, ledger)
    _delete(sheets)
    return replace(found, sheets=last.sheets[:1] if last and first else ())


def _still_fits(drawing: "Drawing", last: "SampleFile | None", again: bool) -> "FirstSheet | None":
    """Return the last first sheet, which still serves if it is needed and the pool is the same."""
    first = last.first_sheet if last and drawing.needs_first_sheet else None
    if first and again:
        try:
            drawing.awaiting(first)
        except DataError:
            return None
    return first


def _sheets_to_replace(
    drawing: "Drawing", found: "Sample", last: "SampleFile | None", folder: Path
) -> list[Path]:
    """Return the last draw's sheets, which must be as they were written. A first sheet that serves stays."""
    from signoff.report.intake import sample_file as files
    from signoff.report.intake.pool import SHEETS

    written = _hashes(found) | set(last.sheets if last else ())
    if last and last.design:
        if len(last.sheets) < last.look:  # 0.2.0 began it, so its sheets have to be made again
            with suppress(ConfigError):
                written |= _hashes(drawing.drawn(last.design))
        _refuse_another_versions_labels(drawing.config, last.design, folder, written)
    serves = folder / files.sheet_name(0) if found.design and found.design.first else None
    sheets = [path for path in sorted(folder.glob(SHEETS)) if path != serves]
    if used := [path for path in sheets if not files.is_untouched(path, written)]:
        raise OutputError(
            f"{used[0]} may hold labels or notes, and is never overwritten. "
            "Move it to another folder, and run again."
        )
    return sheets


def _delete(sheets: list[Path]) -> None:
    try:
        for path in sheets:
            path.unlink(missing_ok=True)
    except OSError as error:
        raise OutputError(f"{error.filename}: {error.strerror}. Close it, and run again.") from None


def _refuse_another_versions_labels(
    config: "Config", old: "SampleDesign", folder: Path, written: set[str]
) -> None:
    """Whether an answer was right is no fact about the row, so it does not carry over."""
    from signoff.report.intake.sample_file import is_untouched

    if not (config.data.correct and config.sample and config.sample.labels):
        return
    if (old.model, old.version) == (config.model.name, config.model.version):
        return
    stated = config.sample.labels
    for pattern in [stated] if isinstance(stated, str) else stated:
        named = folder / str(pattern)
        paths = [named, *sorted(named.parent.glob(named.name))]
        if used := [path for path in paths if path.exists() and not is_untouched(path, written)]:
            raise OutputError(
                f"{used[0]} says which answers of {old.model} {old.version} were right, and cannot judge "
                "this version's. Move it to another folder, and run again."
            )
