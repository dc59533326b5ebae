"""Keeps a draw in a folder: its design and its sheets, from one round of labelling to the next."""

import glob
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from signoff.errors import ConfigError, DataError, OutputError, SignoffError
from signoff.phrases import counted
from signoff.report.intake import sample_file as files
from signoff.report.intake.labels import OpenRows, open_row_lines
from signoff.report.intake.pool import SHEETS
from signoff.report.intake.sample_file import SampleFile
from signoff.report.ledger import LEDGER_NAME
from signoff.report.ledger.book import last_look
from signoff.report.sampling import Drawing, Sample
from signoff.report.study.draw import FirstSheet, SampleDesign

Lines = list[tuple[str, str]]


class Rounds:
    def __init__(self, drawing: Drawing, folder: Path) -> None:
        assert drawing.config.sample
        self._drawing, self._folder, self._settings = drawing, folder, drawing.config.sample
        self._ledger, self._frozen_at = folder / LEDGER_NAME, folder / files.SAMPLE_NAME

    def ask_for_labels(self, seed: int | None, again: bool) -> Lines:
        """Write the design and the sheet of the round that is due, and return what to say of it."""
        last = None
        try:
            last = files.read_sample(self._frozen_at) if self._frozen_at.exists() else None
        except SignoffError:
            if not again:  # --again is also the way out of a damaged file
                raise
        if last and last.design and not again and seed in (None, last.design.seed):
            return self._go_on(last, last.design)
        return self._written(self._anew(last, seed, again), {})

    def _go_on(self, last: SampleFile, design: SampleDesign) -> Lines:
        self._drawing.refuse_changes(design)
        found = self._drawing.entered(design, self._ledger)
        found = replace(found, format=last.format, look=last.look, sheets=last.sheets)
        judged = last_look(self._ledger, design.digest, found.look)
        open_rows, ignored = self._progress(found)
        if not judged:
            return self._written(found, open_rows)
        if judged[0].verdict != "inconclusive":
            return [("Sample", "It has its verdict, and needs no more labels."), *open_row_lines(open_rows)]
        # The missing labels may yet give a pass in this round, which the next round would forfeit.
        missing = sum(each.sample.unanswered for each in judged if each.sample) - ignored
        if not missing:
            return self._written(found.next(), {})
        lacking = f"lacked {counted(missing, 'label')}" if missing > 0 else "had other labels"
        waiting = f"The last report {lacking}. The next round opens only after a report on all of this one's."
        return [("Warning", waiting)] * (found.look < len(found.rounds)) + self._written(found, open_rows)

    def _progress(self, found: Sample) -> tuple[OpenRows, int]:
        """Return the ids that are still open, and the number of labels that `ignore` lists."""
        return self._drawing.progress_of(found) if self._has_labels(found.look, _hashes(found)) else ({}, 0)

    def _has_labels(self, look: int, written: set[str]) -> bool:
        """Say whether somebody has begun to fill in a round's sheet, or the file that `labels` names."""
        return bool(self._filled_in(self._settings.labels or files.sheet_name(look), written))

    def _filled_in(self, pattern: str, written: set[str]) -> list[Path]:
        """Return the files of a pattern that are not byte for byte a sheet that signoff wrote."""
        matches = sorted(glob.glob(pattern, root_dir=self._folder, recursive=True))  # noqa: PTH207
        paths = dict.fromkeys(self._folder / each for each in (pattern, *matches))
        return [path for path in paths if path.exists() and not files.is_untouched(path, written)]

    def _written(self, found: Sample, open_rows: OpenRows) -> Lines:
        """Write this round's sheet unless it is there, and return what to say of it."""
        path, sheet = self._folder / files.sheet_name(found.look), found.rounds[found.look].content
        sheets = tuple(dict.fromkeys([*found.sheets, files.sheet_hash(sheet)]))
        if sheets != found.sheets:  # the design goes first, since a lost sheet can be written again from it
            files.write_whole(self._frozen_at, replace(found, sheets=sheets).to_bytes())
        if not path.exists():
            files.write_whole(path, sheet)
        *lines, step = found.lines(str(path))
        return [*lines, *open_row_lines(open_rows), step]

    def _anew(self, last: SampleFile | None, seed: int | None, again: bool) -> Sample:
        """Return the first round of a new draw, or a first sheet if one has yet to be filled in."""
        drawing, first = self._drawing, self._first_sheet(last, again)
        if last and first and self._has_labels(0, set(last.sheets)):
            return self._new_draw(last, first.seed if seed is None else seed, first)
        is_lost = not (self._folder / files.sheet_name(0)).exists()
        if first and is_lost and not (again or drawing.needs_first_sheet):
            raise ConfigError(
                f"{files.sheet_name(0)} is gone. Put it back, so that its rows stay out of the test; "
                "or, if nobody labelled it, run `signoff sample --again`."
            )
        if last and first and drawing.needs_first_sheet and not again and seed in (None, first.seed):
            return replace(drawing.awaiting(first), sheets=last.sheets)
        if (first := drawing.first_sheet(seed or 0)) is None:
            return self._new_draw(last, seed or 0, None)
        found = drawing.awaiting(first)
        _delete(self._sheets_to_replace(found, last))
        return found

    def _first_sheet(self, last: SampleFile | None, again: bool) -> FirstSheet | None:
        """Return the last first sheet, if the pool is the same and no other rows took its place.

        It serves even if a threshold has since been stated, as its labels may have suggested that.
        """
        first = last.first_sheet if last and not self._drawing.sources.has_validation else None
        if first and again:
            try:
                self._drawing.awaiting(first)
            except DataError:
                return None
        return first

    def _new_draw(self, last: SampleFile | None, seed: int, first: FirstSheet | None) -> Sample:
        """Enter a new draw in the ledger, and delete the last one's sheets."""
        design = self._drawing.new(seed, first, self._ledger)
        found = self._drawing.entered(design, None)
        if not (found.can_settle or self._settings.budget):
            cause = dict(found.lines())["Warning"]
            raise ConfigError(f"{cause} Nothing was drawn; a budget in [sample] draws all the same.")
        sheets = self._sheets_to_replace(found, last)
        found = self._drawing.entered(design, self._ledger)
        _delete(sheets)
        return replace(found, sheets=last.sheets[:1] if last and first else ())

    def _sheets_to_replace(self, found: Sample, last: SampleFile | None) -> list[Path]:
        """Return the last draw's sheets, which must be untouched. A first sheet that still serves stays."""
        written = _hashes(found) | set(last.sheets if last else ())
        if last and last.design:
            if len(last.sheets) < last.look:  # 0.2.0 began it, so its sheets have to be made again
                with suppress(ConfigError):
                    written |= _hashes(self._drawing.first_round(last.design))
            self._refuse_another_versions_labels(last.design, written)
        serves = self._folder / files.sheet_name(0) if found.first_sheet and found.design else None
        if used := [path for path in self._filled_in(SHEETS, written) if path != serves]:
            raise OutputError(
                f"{used[0]} may hold labels or notes, and is never overwritten. "
                "Move it to another folder, and run again."
            )
        return [path for path in self._folder.glob(SHEETS) if path != serves]

    def _refuse_another_versions_labels(self, old: SampleDesign, written: set[str]) -> None:
        """Refuse a file that graded another version's answers, since it may have lost its marks."""
        config, labels = self._drawing.config, self._settings.labels
        is_graded = any(own.data.correct for own in self._drawing.sources.targets.values())
        is_another_version = (old.model, old.version) != (config.model.name, config.model.version)
        if is_graded and is_another_version and labels and (used := self._filled_in(labels, written)):
            raise OutputError(
                f"{used[0]} says which answers of {old.model} {old.version} were right, and cannot judge "
                "this version's. Move it to another folder, and run again."
            )


def _hashes(found: Sample) -> set[str]:
    return {*found.sheets, *(files.sheet_hash(each.content) for each in found.rounds.values())}


def _delete(sheets: list[Path]) -> None:
    try:
        for path in sheets:
            path.unlink(missing_ok=True)
    except OSError as error:
        raise OutputError(f"{error.filename}: {error.strerror}. Close it, and run again.") from None
