"""`signoff sample`."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from signoff.errors import ConfigError, OutputError, StoredError
from signoff.phrases import counted
from signoff.report.cli import terminal
from signoff.report.cli.places import CONFIG

if TYPE_CHECKING:
    from signoff.inputs.config.schema import Config
    from signoff.report.intake.pool import Draw
    from signoff.report.sampling import Drawing, Sample
    from signoff.report.study.draw import SampleDesign


def sample(config: Path = CONFIG, /, *, seed: int | None = None, again: bool = False) -> None:
    """Say which rows of a pool to label. After an inconclusive look, say which to add.

    Parameters
    ----------
    config
        The configuration, which names the pool.
    seed
        Of the draw; 0 by default. Another seed is another attempt.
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
    from signoff.report.ledger import LEDGER_NAME
    from signoff.report.ledger.book import last_look

    ledger, frozen_at = folder / LEDGER_NAME, folder / files.SAMPLE_NAME
    frozen = files.read_sample(frozen_at) if frozen_at.exists() and not again else None
    if frozen and seed in (None, frozen.design.seed):
        draw = drawing.again(frozen.design)
        found = replace(drawing.entered(draw, ledger), look=frozen.look, sheets=frozen.sheets)
    else:
        draw = drawing.new(seed or 0, ledger)
        found = _in_place_of_the_last(drawing, draw, ledger)
    judged, waiting = last_look(ledger, found.design.digest, found.look), []
    if judged and judged.sample and judged.verdict == "inconclusive":
        # The missing labels may yet give a pass in this round, which the next round would forfeit.
        missing = judged.sample.unanswered
        if missing and found.look < len(found.batches):
            missing -= drawing.ignored(draw, found.look)
            waiting = [("Warning", _wait_for(missing))] if missing else []
        if not missing:
            found = found.next()
    elif judged:
        return [("Sample", "It has its verdict, so there is nothing more to label.")]
    path = folder / files.sheet_name(found.look)
    if not path.exists() or not frozen or found.look != frozen.look:
        # The design goes first, since a sheet that is missing can be written again from it.
        sheet = files.sheet(found.batches[found.look - 1], drawing.config)
        sheets = tuple(dict.fromkeys([*found.sheets, files.sheet_hash(sheet)]))
        stored = files.SampleFile(look=found.look, design=found.design, sheets=sheets)
        files.write_whole(frozen_at, stored.to_bytes())
        if not path.exists():
            files.write_whole(path, sheet)
    return [*waiting, *found.lines(str(path))]


def _wait_for(missing: int) -> str:
    lacking = f"lacked {counted(missing, 'label')}" if missing > 0 else "had other labels"
    return f"The last report {lacking}. The next round opens only after a report on all of this one's."


def _in_place_of_the_last(drawing: "Drawing", draw: "Draw", ledger: Path) -> "Sample":
    """Enter a new draw in the ledger, and delete the last one's sheets if they are as they were written."""
    from signoff.report.intake import sample_file as files
    from signoff.report.intake.pool import SHEETS

    found, folder = drawing.entered(draw, None), ledger.parent
    assert drawing.config.sample
    if not (found.can_settle or drawing.config.sample.budget):
        raise ConfigError(
            f"{dict(found.lines())['Warning']} Nothing was drawn; a budget in [sample] draws all the same."
        )
    written = drawing.sheet_hashes(draw)
    with suppress(ConfigError, StoredError):  # --again is also the way out of a damaged file
        last = files.read_sample(folder / files.SAMPLE_NAME)
        written |= set(last.sheets)
        if len(last.sheets) < last.look:  # 0.2.0 began it, so its sheets have to be made again
            written |= drawing.sheet_hashes(drawing.unchecked(last.design))
        _refuse_another_versions_labels(drawing.config, last.design, folder, written)
    sheets = sorted(folder.glob(SHEETS))
    if used := [path for path in sheets if not files.is_untouched(path, written)]:
        raise OutputError(
            f"{used[0]} may hold labels or notes, and is never overwritten. "
            "Move it to another folder, and run again."
        )
    found = drawing.entered(draw, ledger)
    try:
        for path in (*sheets, folder / files.SAMPLE_NAME):
            path.unlink(missing_ok=True)
    except OSError as error:
        raise OutputError(f"{error.filename}: {error.strerror}. Close it, and run again.") from None
    return found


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
