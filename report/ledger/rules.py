"""What earlier runs mean for this one. docs/report.md has the rules as a table."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from signoff.report.ledger.entry import Attempt, SeenRows
from signoff.report.ledger.mending import Cells, mends
from signoff.report.ledger.recognition import Relation
from signoff.report.study.basis import EarlierRun, History, Reuse

ATTEMPTS_KEPT = 10
RULES = ("gates", "bounds", "cluster", "sampling")  # what must be settled before the first look
_RECIPE = ("costs", "constraints", "stated", "baseline")  # what decides the policy, beside the rows


class Past:
    """The earlier runs, as they bear on `now`. Each set of rows is compared once, so time is linear."""

    def __init__(
        self,
        now: Attempt,
        earlier: list[Attempt],
        *,
        relate: Callable[[SeenRows], Relation],
        recount: Callable[[Attempt], Cells | None],
        shares_pool: Callable[[Attempt], bool],
        looks: int,
    ) -> None:
        """`recount` gives today's judged rows under an earlier run's policy, if that is known."""
        self._now, self._relate, self._recount, self._looks = now, relate, recount, looks
        self._shares_pool = shares_pool
        self._relations: dict[tuple[object, ...], Relation] = {}
        repeated = next((at for at, old in enumerate(earlier) if self._is_repeated(old)), None)
        self.is_repeat = repeated is not None
        self._earlier = earlier[:repeated]

    def history(self) -> History:
        now = self._now
        # A version's own drafts are no record of anything else.
        others = [old for old in self._earlier if old.judged or not self._same_version(old)]
        own = [old for old in self._earlier if self._same_version(old) and not old.is_sibling]
        # With labels missing, a run could pass only if the finished one does.
        attempts = [
            old
            for old in own
            if old.judged and not (self._is_same_draw(old) and old.sample and old.sample.unanswered)
        ]
        judged_draws = {old.sample.design for old in (*own, now) if old.sample and (old.judged or old is now)}
        found = History(
            idle_draws=len({old.sample.design for old in own if old.sample} - judged_draws),
            ledger="checked" if others else "new",
            earlier_tests=len(attempts),
            attempts=tuple(map(self._summary, attempts[-ATTEMPTS_KEPT:])),
        )
        if now.judged is None:
            return found
        # Doing the same test again shows nothing new, so only what came before its first run counts.
        first = next((at for at, old in enumerate(self._earlier) if self._same_test(old)), None)
        related = [old for old in self._earlier[:first] if self._judged(old) or self._chose(old)]
        if not related:
            compared_by = self._compared_by([old for old in others if not self._judged(old)])
            return replace(found, compared_by=compared_by, maybe_rescored=any(map(self._resembles, others)))
        searches = {old.judged.digest.signature for old in (*related, now) if old.judged and old.searched}
        counting = [old for old in related if not (self._is_mended(old) or self._is_own_draft(old, searches))]
        if not counting:
            return replace(found, mended=any(map(self._is_mended, related)))
        if now.sample and all(map(self._is_same_draw, counting)):
            return found
        counting = [old for old in counting if not self._is_same_draw(old)]
        if not now.sample and len(counting) < self._looks and all(map(self._is_earlier_look, counting)):
            return replace(found, look=len(counting) + 1)
        if self._is_benchmark_use(counting):
            return replace(found, benchmark_uses=len({(old.model, old.version) for old in counting}))
        conflict = next((old for old in reversed(counting) if self._same_version(old)), counting[0])
        tests = [old for old in counting if self._judged(old) or now.searched]
        return replace(
            found,
            reuse=self._reuse(conflict),
            conflict=self._summary(conflict),
            changed=tuple(name for name in ("costs", *RULES) if any(now.differs(old, name) for old in tests)),
            excused=self.has_own_reason,
        )

    @property
    def has_own_reason(self) -> bool:
        """A reason covers one run and its repeats."""
        reason = _words(self._now.reuse_reason)
        first = next(
            (old for old in self._earlier if old.judged and _words(old.reuse_reason) == reason), None
        )
        return bool(reason) and (first is None or self._same_test(first) or self._is_same_draw(first))

    def _relation(self, rows: SeenRows | None) -> Relation:
        if rows is None or self._now.judged is None:
            return Relation(False)
        if rows.identity not in self._relations:
            self._relations[rows.identity] = self._relate(rows)
        return self._relations[rows.identity]

    def _judged(self, old: Attempt) -> bool:
        return self._relation(old.judged).overlaps or self._shares_pool(old)

    def _is_same_draw(self, old: Attempt) -> bool:
        own = self._now.sample
        return bool(own and old.sample and own.only_adds_to(old.sample))

    def _chose(self, old: Attempt) -> bool:
        """Whether the rows were there to choose from. Dividing them another way does not make them fresh."""
        now = self._now
        if now.judged is None or (old.searched and self._judged(old)):
            return False
        if now.pool and now.chose and old.chose and now.chose.digest == old.chose.digest:
            return False  # those are this run's own validation rows, and were compared in full
        if self._relation(old.chose).overlaps:
            return True
        wholes = [old.pool, *(rows.digest for rows in (old.chose, old.judged) if rows and now.pool)]
        return not self._judged(old) and any(map((now.pool or now.judged.digest).matches, wholes))

    def _same_version(self, old: Attempt) -> bool:
        return (old.model, old.version) == (self._now.model, self._now.version)

    def _same_scores(self, old: Attempt) -> bool:
        own, other = self._now.judged or self._now.chose, old.judged or old.chose
        return bool(own and other and own.digest.signature == other.digest.signature)

    def _same_test(self, old: Attempt) -> bool:
        now = self._now
        if not self._judged(old) or now.differs(old, *RULES) or now.searched != old.searched:
            return False
        if now.overlapped != old.overlapped:
            return False
        if old.format == 1:
            policies = (now.digests["policy"], now.digests.get("policy_on_scores"))
            return self._same_scores(old) and old.digests["policy"] in policies and not self._repriced(old)
        return not now.differs(old, "tallies", "flaws") and (
            self._same_version(old) or self._same_scores(old)
        )

    def _repriced(self, old: Attempt) -> bool:
        """Costs are part of any gate on the cost."""
        now = self._now
        return bool(now.differs(old, "costs")) and any(gate.startswith("cost") for gate in now.gates or ())

    def _is_repeated(self, old: Attempt) -> bool:
        now = self._now
        if not self._same_version(old) or old.is_sibling:
            return False
        if now.judged is None:
            same_rows = (
                old.judged is None and now.chose and old.chose and now.chose.digest == old.chose.digest
            )
            same_marks = (now.benchmark, now.sample) == (old.benchmark, old.sample)
            return bool(same_rows) and not now.differs(old, *RULES) and same_marks
        same_grounds = (_words(now.reuse_reason), now.benchmark) == (_words(old.reuse_reason), old.benchmark)
        return same_grounds and self._same_test(old) and (old.format == 1 or not now.differs(old, "policy"))

    def _is_own_draft(self, old: Attempt, searches: set[str]) -> bool:
        """A certificate covers every threshold, so costs may change after a draft. Nothing else may."""
        now, same_rows = self._now, old.chose and old.chose.digest.signature in searches
        return now.searched and old.judged is None and bool(same_rows) and not now.differs(old, *RULES)

    def _is_mended(self, old: Attempt) -> bool:
        """A run on faulty rows had no chance to pass, so the same run on the mended rows is the first."""
        now = self._now
        if not (old.fault and now.judged and self._same_version(old)) or (
            old.judged is None and not now.searched
        ):
            return False
        changed = now.differs(old, *RULES, *_RECIPE)
        if changed and not (changed == ("cluster",) and old.fault == "repeated" and not old.clustered):
            return False
        if old.fault == "overlap" and self._chose(old) and not old.renumbered:
            return False
        return mends(now, old, self._recount(old))

    def _is_earlier_look(self, old: Attempt) -> bool:
        now = self._now
        if not (old.judged and now.judged and self._same_version(old)) or now.differs(old, *RULES, *_RECIPE):
            return False
        if old.sample:  # its rows are no simple sample to add to
            return False
        relation, then, today = self._relation(old.judged), old.judged.digest, now.judged.digest
        shrank = any(a < b for a, b in zip(self._recount(old) or (), old.cells, strict=False))
        lost_some = shrank or relation.lost_some or relation.relabelled
        lost_some |= then.rows >= today.rows or then.positives > today.positives
        sound = old.evidence != "exploratory" or old.searched
        return (
            sound
            and old.verdict != "fail"
            and not lost_some
            and not self._chose(old)
            and now.searched == old.searched
        )

    def _is_benchmark_use(self, uses: list[Attempt]) -> bool:
        now, first = self._now, uses[0].judged or uses[0].chose
        if not (now.benchmark and now.judged and first) or now.differs(uses[0], *RULES):
            return False
        if self._relation(first).relabelled or self._repriced(uses[0]):
            return False
        own, then = now.judged.digest, first.digest
        same_ids = own.ids == then.ids or None in (own.ids, then.ids)
        same_rows = (
            own.rows == then.rows
            and same_ids
            and (now.judged.label is None or own.positives == then.positives)
        )
        return same_rows and all(
            old.benchmark
            and not self._relation(old.judged).same_model
            and not (self._same_version(old) or self._same_scores(old) or (old.judged and self._chose(old)))
            for old in uses
        )

    def _reuse(self, old: Attempt) -> Reuse:
        now, then = self._now, old.judged if self._judged(old) else old.chose
        assert now.judged
        if then is None or not (self._judged(old) or (now.searched and old.judged is None)):
            return "chose-a-policy"
        if old.searched and not now.searched:
            return "chose-a-policy"
        if now.differs(old, *RULES):
            return "seen-under-other-gates"
        if old.overlapped and not now.overlapped:
            return "overlapped-before"
        if self._repriced(old):
            return "seen-under-other-gates"
        if not (self._same_version(old) or self._same_scores(old) or self._relation(then).same_model):
            return "another-version"
        if now.sample and old.sample:
            return "rows-changed" if now.sample.design == old.sample.design else "drawn-again"
        if now.judged.digest.rows > then.digest.rows:
            return "looks-used" if self._looks > 1 and self._is_earlier_look(old) else "rows-added"
        if now.judged.digest.rows < then.digest.rows:
            return "rows-removed"
        another = (
            now.differs(old, "policy", "baseline") and old.judged and not self._relation(then).relabelled
        )
        return "judged-another-policy" if another else "rows-changed"

    def _compared_by(self, others: list[Attempt]) -> Literal["ids", "scores"] | None:
        """Scores show nothing of rows that another version scored."""
        ways = {
            None if way == "scores" and not self._same_version(old) else way
            for old in others
            for rows in filter(None, (old.chose, old.judged))
            for way in [self._relation(rows).compared_by]
        }
        return None if not ways or None in ways else "scores" if "scores" in ways else "ids"

    def _resembles(self, old: Attempt) -> bool:
        """As many cases of each class, and no ids to tell whether they are the same cases."""
        now = self._now
        assert now.judged
        own = now.judged.digest
        return old.model == now.model and any(
            (rows.digest.rows, rows.digest.positives) == (own.rows, own.positives)
            and rows.label == now.judged.label
            and self._relation(rows).compared_by != "ids"
            and not (self._relation(rows).overlaps or (now.chose and rows.digest.matches(now.chose.digest)))
            for rows in filter(None, (old.chose, old.judged))
        )

    def _summary(self, old: Attempt) -> EarlierRun:
        rows = old.judged or old.chose
        return EarlierRun(
            date=old.date,
            model=old.model,
            version=old.version,
            gates=old.gates,
            verdict=old.verdict,
            rows=rows.digest.rows if rows else 0,
            same_rows=self._judged(old) or self._chose(old),
        )


def _words(reason: str | None) -> list[str]:
    """Another full stop makes no new reason."""
    return re.findall(r"\w+", (reason or "").casefold())
