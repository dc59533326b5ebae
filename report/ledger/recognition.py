"""Tells whether the rows of this run are those of an earlier one, from the sketches that the ledger keeps."""

import hashlib
import zlib
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from signoff.metrics.core.cases import Categories
from signoff.metrics.core.counts import RowsDigest
from signoff.metrics.screens import overlap
from signoff.metrics.screens.overlap import Likeness, Sketch
from signoff.report.ledger.entry import Attempt, Fingerprint, SeenRows, Sketches, StoredSketch
from signoff.report.record.digests import SHORT
from signoff.report.study.count import Ranked

_LABEL_DIGITS = 3  # enough to show a change, and too few to find the labels by trying them all
_SAME_SCORES = 0.9  # the share of them from which two sets are by one model
_FEWEST_IN_ORDER, _MOST_IN_ORDER = 50, 2**20  # rows


@dataclass(frozen=True)
class Relation:
    overlaps: bool
    compared_by: Literal["ids", "scores"] | None = None  # a way that would have shown a tenth of the old rows
    lost_some: bool = False  # some of the old rows are known to be gone
    relabelled: bool = False  # or to have other labels
    same_model: bool | None = None  # nearly every score is as it was. None if they are too coarse to tell


def stored_sketch(sketch: Sketch) -> StoredSketch:
    return StoredSketch(sketch.limit, sketch.prints, sketch.ties)


def sketch_of(stored: StoredSketch) -> Sketch:
    return Sketch(stored.limit, stored.prints, stored.ties)


def matches(own: Fingerprint, other: Fingerprint | None) -> bool:
    """Say whether two sets have the very same scores and labels, or the very same ids."""
    return other is not None and _digest_of(own).matches(_digest_of(other))


def both_splits(run: Attempt) -> Fingerprint | None:
    """Return the validation and the test rows as one set, if the run had both."""
    if not (run.chose and run.judged) or run.searched:
        return None
    return _fingerprint(_digest_of(run.chose.digest) + _digest_of(run.judged.digest))


def _fingerprint(digest: RowsDigest) -> Fingerprint:
    return Fingerprint(digest.rows, digest.positives, digest.signature, digest.counts, digest.ids)


def _digest_of(stored: Fingerprint) -> RowsDigest:
    return RowsDigest(stored.rows, stored.positives, stored.signature, stored.counts, stored.ids)


class Recogniser:
    """Marks one split of this run for the ledger, and holds it against the rows of earlier runs."""

    def __init__(self, rows: Ranked) -> None:
        self.split, self.marks, self.digest = rows.split, rows.marks, rows.digest

    def seen(self, *, label: str | None, id: str | None, part: tuple[str, str] | None) -> SeenRows:
        marks, cases, digest = self.marks, self.split.cases, self.digest
        return SeenRows(
            digest=_fingerprint(digest),
            label=label,
            id=id,
            as_read=self._as_read(len(cases.scores)),
            order=self._order(None),
            files=tuple(file.sha256[:SHORT] for file in self.split.files),
            part=part,
            sketches=Sketches(
                ids=stored_sketch(Sketch.of(marks.ids, by_chance=False)) if marks.ids else None,
                scores={at: stored_sketch(each) for at, each in overlap.score_sketches(marks).items()},
                labels=overlap.label_bits(marks, digest.positives, digest.rows - digest.positives),
            ),
        )

    def relation(self, own: SeenRows, old: SeenRows, level: float) -> Relation:
        """Say how these rows relate to an earlier run's.

        `own` is these rows as `seen` gives them. `level` is the chance of a false alarm.
        """
        marks, sketches = self.marks, old.sketches or Sketches()
        labels, same_positives = own.sketches.labels if own.sketches else "", False
        by_ids = sketch_of(sketches.ids).compare(marks.ids) if sketches.ids and marks.ids else None
        of_scores = [
            (sketch_of(each), marks.scores[at]) for at, each in sketches.scores.items() if at in marks.scores
        ]
        by_scores = [sketch.compare(probe) for sketch, probe in of_scores]
        same_scores = any(each.shows_overlap(level) for each in by_scores)
        identical = own.digest.signature == old.digest.signature
        same_order = bool(old.order and old.order == self._order(old.order[0]))
        if by_ids:  # but ids that are only row numbers, or made anew, must not hide scores that were copied
            has_the_very_ids = own.digest.ids is not None and own.digest.ids == old.digest.ids
            same_ids = has_the_very_ids or by_ids.shows_overlap(level)
            same_positives = overlap.same_positives(sketches.labels, labels, level)
            found = same_ids or same_positives or same_scores or (same_order and own.id != old.id)
        else:
            found = matches(own.digest, old.digest) or same_scores or same_order
        if not (found or _share_a_file(own, old)):
            if by_ids and by_ids.would_show_a_tenth and own.id == old.id and not same_order:
                return Relation(False, "ids")
            return Relation(False, "scores" if any(each.would_show_a_tenth for each in by_scores) else None)

        likeness = Likeness.ALIKE if identical or same_order else Likeness.UNKNOWN
        if likeness is Likeness.UNKNOWN and by_ids:
            shared = (
                (by_ids.hits - by_ids.accidents) / by_ids.sampled * (old.digest.rows / own.digest.rows) ** 0.5
            )
            if same_positives or by_ids.shows_overlap(level):
                likeness = overlap.label_likeness(sketches.labels, labels, shared)
        if _is_another_question(likeness, own, old, same_scores or identical):
            return Relation(False, "ids" if by_ids and likeness is Likeness.UNLIKE else None)
        # A score that was sketched is still there if added rows tie with it, so every score is compared.
        kept = [replace(sketch, ties=None).compare(probe) for sketch, probe in of_scores]
        kept = [each for each in kept if each.covered]
        same_model = None
        if identical or self._begins_with_scores_of(old):
            same_model = True
        elif kept and all(each.hits < _fewest_kept(each.sampled, own, old) for each in kept):
            same_model = False
        elif same_scores:
            same_model = True
        if by_ids and (by_ids.shows_overlap(level) or not same_scores):
            lost_some = by_ids.covered and by_ids.hits < by_ids.sampled
        else:  # in a set of the same size, a score that is gone may only have changed
            grew = own.digest.rows > old.digest.rows
            lost_some = grew and same_scores and bool(kept) and all(each.hits < each.sampled for each in kept)
        relabelled = self._is_relabelled(own, old, same_order)
        return Relation(True, lost_some=lost_some, relabelled=relabelled, same_model=same_model)

    def _begins_with_scores_of(self, old: SeenRows) -> bool:
        now = self._as_read(old.as_read[0]) if old.as_read else None
        return bool(now and old.as_read and now[1] == old.as_read[1])

    def _is_relabelled(self, own: SeenRows, old: SeenRows, same_order: bool) -> bool:
        """Say whether the labels have changed.

        That can be told only of the very same ids, or of rows that come first in the same order.
        """
        if own.label is None:
            return False
        are_the_same = (own.digest.ids, own.digest.rows) == (old.digest.ids, old.digest.rows)
        if own.digest.ids and are_the_same and own.sketches and old.sketches:
            return own.sketches.labels != old.sketches.labels
        now = self._as_read(old.as_read[0]) if old.as_read else None
        return bool(
            now and old.as_read and (same_order or now[1] == old.as_read[1]) and now[2] != old.as_read[2]
        )

    def _as_read(self, rows: int) -> tuple[int, str, str] | None:
        cases, rows = self.split.cases, min(rows, _MOST_IN_ORDER)
        if cases.counts is not None or not _FEWEST_IN_ORDER <= rows <= len(cases.scores):
            return None
        given: NDArray[np.number] = cases.scores[:rows]
        if self.split.confusion_signature and cases.predicted:  # its answers are all that the model gave
            given = _by_name(cases.predicted, rows)
        elif cases.actions is not None and np.isnan(given).all():  # or its actions are
            given = cases.actions[:rows]
        scores, labels = (np.ascontiguousarray(column).data for column in (given, cases.positive[:rows]))
        of_scores = hashlib.sha256(scores).hexdigest()
        return rows, of_scores[:SHORT], hashlib.sha256(labels).hexdigest()[:_LABEL_DIGITS]

    def _order(self, length: int | None) -> tuple[int, str] | None:
        cases = self.split.cases
        if cases.counts is not None:
            return None
        if self.split.confusion_signature and cases.truth:  # no model changes the true classes
            return overlap.label_order(cases.truth.codes % 2 == 1, length)
        return overlap.label_order(cases.positive, length)


def _by_name(classes: Categories, rows: int) -> NDArray[np.uint32]:
    """Return a number for the class of each of the first rows, which no other class in the file changes."""
    return np.array([zlib.crc32(name.encode()) for name in classes.values], np.uint32)[classes.codes[:rows]]


def _fewest_kept(sampled: int, own: SeenRows, old: SeenRows) -> float:
    """Return how many sketched scores the same model would still show, if some of the rows are gone."""
    left = min(own.digest.rows / old.digest.rows, 1)
    return float(_SAME_SCORES * sampled * left - 3 * (sampled * left * (1 - left)) ** 0.5)


def _share_a_file(own: SeenRows, old: SeenRows) -> bool:
    other_side = own.part and old.part and own.part != old.part and old.part[0] in (own.part[0], "")
    return not other_side and not set(own.files).isdisjoint(old.files)


def _is_another_question(likeness: Likeness, own: SeenRows, old: SeenRows, same_scores: bool) -> bool:
    """Say whether the label asks another question, as one with other positives does.

    If the sketches cannot tell, its name and the scores decide.
    """
    if likeness is Likeness.ALIKE or own.label is None or old.label is None:
        return False
    same_name = own.label == old.label
    return not (same_name and same_scores) if likeness is Likeness.UNLIKE else not (same_name or same_scores)
