"""`signoff sample`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from signoff.errors import ConfigError, OutputError, StoredError
from signoff.report.cli import terminal
from signoff.report.cli.places import CONFIG

if TYPE_CHECKING:
    from signoff.report.sampling import Drawing, Sample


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
    from signoff.report.record import sample_file as files
    from signoff.report.record.ledger import LEDGER_NAME, last_look
    from signoff.report.sampling import Drawing

    ledger, frozen_at = config.parent / LEDGER_NAME, config.parent / files.SAMPLE_NAME
    frozen = files.read_sample(frozen_at) if frozen_at.exists() and not again else None
    with terminal.progress() as progress:
        drawing = Drawing(config, None, progress)
        if frozen and seed in (None, frozen.design.seed):
            found = replace(drawing.entered(drawing.again(frozen.design), ledger), look=frozen.look)
        else:
            found = _anew(drawing, seed or 0, ledger)
    judged = last_look(ledger, found.design.digest, found.look)
    if judged and judged.sample and judged.verdict == "inconclusive":
        # Labels that are still missing can be added without another look.
        if found.look < len(found.batches) or not judged.sample.unanswered:
            found = found.next()
    elif judged:
        terminal.labelled([("Sample", "It has its verdict, so there is nothing more to label.")], {})
        return
    path = config.parent / files.sheet_name(found.look)
    if not path.exists():
        files.write_whole(path, files.sheet(found.batches[found.look - 1], drawing.config))
    files.write_whole(frozen_at, files.SampleFile(look=found.look, design=found.design).to_bytes())
    terminal.labelled(found.lines(str(path)), {"Warning": "inconclusive"})


def _anew(drawing: "Drawing", seed: int, ledger: Path) -> "Sample":
    """The sheets of an earlier draw go only if nobody has written in them."""
    from signoff.report.record.pooling import SHEETS
    from signoff.report.record.sample_file import SAMPLE_NAME, is_untouched

    sheets = sorted(ledger.parent.glob(SHEETS))
    if used := [path for path in sheets if not is_untouched(path)]:
        raise OutputError(
            f"{used[0]} holds labels, and is never overwritten. Move it to another folder, and run again."
        )
    _refuse_another_versions_labels(drawing, ledger.parent)
    draw = drawing.new(seed)
    found = drawing.entered(draw, None)
    assert drawing.config.sample
    if not (found.can_settle or drawing.config.sample.budget):
        raise ConfigError(
            f"{dict(found.lines())['Warning']} Nothing was drawn; a budget in [sample] draws all the same."
        )
    found = drawing.entered(draw, ledger)
    try:
        for path in (ledger.with_name(SAMPLE_NAME), *sheets):
            path.unlink(missing_ok=True)
    except OSError as error:
        raise OutputError(f"{error.filename}: {error.strerror}. Close it, and run again.") from None
    return found


def _refuse_another_versions_labels(drawing: "Drawing", folder: Path) -> None:
    """Whether an answer was right is no fact about the row, so it does not carry over."""
    from signoff.report.record.sample_file import SAMPLE_NAME, is_untouched, read_sample

    config = drawing.config
    if not (config.data.correct and config.sample and config.sample.labels):
        return
    try:
        old = read_sample(folder / SAMPLE_NAME).design
    except (ConfigError, StoredError):  # --again is also the way out of a damaged file
        return
    if (old.model, old.version) == (config.model.name, config.model.version):
        return
    stated = config.sample.labels
    for pattern in [stated] if isinstance(stated, str) else stated:
        named = folder / str(pattern)
        paths = [named, *sorted(named.parent.glob(named.name))]
        if used := [path for path in paths if path.exists() and not is_untouched(path)]:
            raise OutputError(
                f"{used[0]} says which answers of {old.model} {old.version} were right, and cannot judge "
                "this version's. Move it to another folder, and run again."
            )
