"""The policy of a model with several classes, to apply in service."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from signoff.errors import DataError
from signoff.metrics.core.answering import Answering
from signoff.metrics.core.cases import Floats
from signoff.metrics.core.policy import Policy
from signoff.report import sql_text
from signoff.report.frames import column_names, has_columns
from signoff.report.record.canonical import Fields

ABSTAIN = "abstain"
_SLACK = 1e-3  # by which a rounded probability may lie outside 0 to 1


class _OnScore(Protocol):
    """What this needs of a `DeployedPolicy`."""

    @property
    def rule(self) -> Policy: ...
    def decide(self, scores: Any) -> Any: ...
    def sql(self, column: str, *, quote: str | None) -> str: ...


@dataclass(frozen=True)
class DeployedClasses:
    """The rule that gives each case a class, or "abstain"."""

    on_score: _OnScore  # it says whether a case is answered
    answers: Fields  # as policy.json has them
    score: str  # the column, if the answers are predictions
    model: str
    version: str
    verdict: str | None

    @property
    def rule(self) -> Policy:
        return self.on_score.rule

    @property
    def _columns(self) -> dict[str, str]:
        """Return the column of each class's probability, in the order of the configuration."""
        return dict(self.answers["probabilities"])

    @property
    def _answering(self) -> Answering:
        stated = self.answers
        return Answering(stated["classes"], stated["from_logs"], stated["costs"], stated["error"])

    def decide(self, rows: Any) -> Any:
        """Return each case's class as text, or "abstain".

        One case gives one class, a list gives a list, and anything else gives a NumPy array.

        Parameters
        ----------
        rows
            A frame or a mapping with the columns that were judged. It may also be the matrix from
            `predict_proba`, unless the configuration lists the classes in another order than the sorted one.

        Raises
        ------
        DataError
            If a column or a value is missing, or a probability is not one.
        """
        answers, scores = self._from_probabilities(rows) if self._columns else self._from_predictions(rows)
        if self.answers["abstains"]:
            answers = np.where(np.asarray(self.on_score.decide(scores)) == ABSTAIN, ABSTAIN, answers)
        return answers.tolist() if answers.ndim == 0 or isinstance(rows, list | tuple) else answers

    def _from_predictions(self, rows: Any) -> tuple[Any, Any]:
        abstains = self.answers["abstains"]
        given = _named(rows, self.answers["prediction"]) if abstains or has_columns(rows) else rows
        values = np.asarray(given, object)
        if values.ndim > 1:
            raise DataError(f"The predictions have shape {values.shape}. Give one class for each case.")
        texts = [_as_class(value, at) for at, value in enumerate(values.ravel())]
        return np.array(texts, str).reshape(values.shape), _named(rows, self.score) if abstains else None

    def _from_probabilities(self, rows: Any) -> tuple[Any, Any]:
        answering, given = self._answering, self._matrix(rows)
        order = [list(self._columns).index(name) for name in answering.classes]
        by_class = np.ascontiguousarray(np.atleast_2d(given)[:, order].T)
        is_wrong = ~(by_class < np.inf if answering.from_logs else abs(by_class - 0.5) <= 0.5 + _SLACK)
        if len(wrong := np.flatnonzero(is_wrong.any(0) | (by_class == -np.inf).all(0))):
            kind = "a logit" if answering.from_logs else "a probability from 0 to 1"
            raise DataError(f"The case at position {wrong[0]} needs {kind} for each class, as was judged.")
        answers, scores = answering.answer(by_class)
        shape = given.shape[:-1]
        return np.array(answering.classes)[answers].reshape(shape), scores.reshape(shape)

    def _matrix(self, rows: Any) -> Floats:
        columns = self._columns
        try:
            if has_columns(rows):
                # The classes themselves name the columns of a frame that was made from predict_proba.
                names = list(columns) if set(columns) == set(_names(rows)) - {*columns.values()} else None
                found = [_named(rows, name) for name in names or columns.values()]
                return np.stack([np.asarray(each, np.float64) for each in found], axis=-1)
            given: Floats = np.ma.filled(np.ma.asarray(rows, np.float64), np.nan)
        except (TypeError, ValueError):
            raise DataError("A probability is not a number. Give one for each case and class.") from None
        if given.ndim not in (1, 2) or given.shape[-1] != len(columns):
            raise DataError(
                f"The probabilities have shape {given.shape}. Give a column for each of {list(columns)}."
            )
        if not _is_sorted(list(columns)):
            raise DataError(
                f"It is unclear which column is which class: the configuration has {list(columns)}, and "
                "predict_proba sorts them. Give a frame or a mapping whose columns are named by class."
            )
        return given

    def sql(self, columns: Mapping[str, str] | None = None, *, quote: str | None = None) -> str:
        """Return a CASE expression that gives the same classes, as text. A missing value gives NULL.

        Parameters
        ----------
        columns
            A new name for any of the columns that were judged.
        quote
            The character to put around each name. Spark, BigQuery and MySQL need a backtick.
        """

        def named(column: str) -> str:
            return (columns or {}).get(column, column)

        if self._columns:
            names = [sql_text.quoted(named(self._columns[each]), quote) for each in self._answering.classes]
            return self._sql_of_probabilities(names, quote)
        answer = f"CAST({sql_text.quoted(named(self.answers['prediction']), quote)} AS VARCHAR(2000))"
        if not self.answers["abstains"]:
            return answer
        action = self.on_score.sql(named(self.score), quote=quote)
        return (
            f"CASE WHEN {answer} IS NOT NULL THEN "
            f"CASE {action} WHEN 'answer' THEN {answer} WHEN '{ABSTAIN}' THEN '{ABSTAIN}' END END"
        )

    def _sql_of_probabilities(self, names: Sequence[str], quote: str | None) -> str:
        """Try each class in turn. The first that no later one beats is the answer."""
        ranks, scores = _in_sql(self._answering, [f"({name} * 1e0)" for name in names])
        sign = "<=" if self._answering.costs else ">="
        cases = [(test, "NULL") for name in names for test in sql_text.is_no_number(name)]
        for at, name in enumerate(self._answering.classes):
            answer = sql_text.text(name, quote)
            if self.answers["abstains"]:
                is_answered = "1 = 0"
                if (edge := self.rule.threshold) is not None:
                    is_answered = sql_text.reaches(f"({scores[at]})", edge, self.rule.direction)
                answer = sql_text.case([(is_answered, answer)], f"'{ABSTAIN}'")
            wins = " AND ".join(f"{ranks[at]} {sign} {later}" for later in ranks[at + 1 :])
            cases.append((wins or "1 = 1", answer))
        return sql_text.case(cases)


def _in_sql(answering: Answering, given: list[str]) -> tuple[list[str], list[str]]:
    """Return, for each class, what it is ranked by and its score if it is the answer."""
    if not answering.costs:
        if not answering.from_logs:
            return given, given
        return given, [f"1e0 / ({' + '.join(f'EXP({each} - {top})' for each in given)})" for top in given]
    if answering.from_logs:
        total = " + ".join(f"EXP({each})" for each in given)
        given = [f"(EXP({each}) / ({total}))" for each in given]
    terms = (
        [f"{sql_text.literal(factor)} * {given[truth]}" for factor, truth in answering.terms(at)]
        for at in range(len(given))
    )
    excess = [f"({' + '.join(each)})" for each in terms]
    return excess, [
        f"{sql_text.literal(answering.error)} * ({' + '.join(given)}) + {each}" for each in excess
    ]


def _is_sorted(classes: list[str]) -> bool:
    """Say whether classes are in order as text, or else as numbers."""
    with suppress(ValueError):
        if classes == sorted(classes, key=float):
            return True
    return classes == sorted(classes)


def _names(rows: Any) -> dict[str, Any]:
    """Return each column's key by its name as text."""
    return {str(key): key for key in column_names(rows)}


def _named(rows: Any, column: str) -> Any:
    if not has_columns(rows) or column not in (names := _names(rows)):
        raise DataError(f"There is no column {column!r}. Give a frame or a mapping that has it.")
    return rows[names[column]]


def _as_class(value: Any, at: int) -> str:
    text = str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()
    if value is None or text in ("", "nan", "<NA>"):
        raise DataError(f"The prediction at position {at} is missing. The policy has no class for that.")
    return text
