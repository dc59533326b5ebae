"""`signoff sample`."""

from pathlib import Path

from signoff.report.cli import terminal
from signoff.report.cli.places import CONFIG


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
    from signoff.report.rounds import Rounds
    from signoff.report.sampling import Drawing

    folder = config.parent
    with terminal.progress() as progress:
        drawing = Drawing(config, None, progress)
        # One run at a time, or the sheet and the design could come from different draws.
        with work_area(folder / ".signoff-sampling", folder):
            lines = Rounds(drawing, folder).ask_for_labels(seed, again)
    terminal.labelled(lines, {"Warning": "inconclusive"})
