"""`signoff.load_policy`: the rule of a policy.json, to apply in service. It loads no report library."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from signoff.errors import DataError, StoredError
from signoff.metrics.core.cases import BY_SCORE, Floats
from signoff.metrics.core.cells import Action
from signoff.metrics.core.kinds import KINDS
from signoff.metrics.core.policy import Edges, Policy
from signoff.report import sql_text
from signoff.report.deploy_classes import DeployedClasses
from signoff.report.frames import column_names, has_columns, refuse_missing_scores
from signoff.report.record.canonical import Fields, read_fields, rule_digest, well_formed


@dataclass(frozen=True)
class DeployedPolicy:
    """The rule that was judged, with what it was judged for."""

    rule: Policy
    model: str
    version: str
    verdict: str | None
    score: str = "score"  # the column that it was judged on
    model_sha256: str | None = None  # of the model's file, if the report was given one
    missing_values: tuple[str, ...] = ()  # what else the report read as empty in `by` and `action`
    is_computed: bool = False  # the score was worked out, and the column that it came from must not be read

    def decide(self, scores: Any) -> Any:
        """Return each score's action: "flag", "review" or "clear"; or "answer" or "abstain".

        One score gives one action, a list or a tuple gives a list, and any other array gives a NumPy array.
        Scores are compared as doubles, as they were when judged. A frame or a mapping gives its columns by
        the names in the configuration, and a policy with `action` or `by` needs one.

        Parameters
        ----------
        scores
            One score, a list or an array of them, a frame, or a mapping of columns.

        Raises
        ------
        DataError
            If a score is missing or is not a number, or if an action or a group is unknown to the policy.
        """
        rule, rows = self.rule, None
        is_frame = has_columns(scores)
        if not (is_frame or rule.is_plain):
            columns = [name for name in (rule.uses_scores and self.score, rule.by, rule.action) if name]
            raise DataError(f"This policy reads the columns {columns}. Give them as a frame or a mapping.")
        if is_frame and not (rule.is_plain and getattr(scores, "shape", ())[1:] == (1,)):
            from signoff.report import deciding

            rows = scores
            scores = deciding.column_of(rows, self.score if rule.uses_scores else str(rule.action))
        values = self._doubles(scores) if rule.uses_scores else None
        if values is not None and rule.is_plain:
            refuse_missing_scores(np.isnan(values))
            actions = rule.by_score(values)
        else:
            actions = rule.actions(deciding.cases_of(rows, rule, values, self.missing_values))
        names = KINDS[rule.kind].action_names
        decided = np.array([names.get(action, "") for action in Action])[actions]
        if isinstance(scores, list | tuple):
            return decided.tolist()
        return str(decided[0]) if np.ndim(scores) == 0 else decided

    @staticmethod
    def _doubles(scores: Any) -> Floats:
        try:
            values = np.ma.filled(np.ma.asarray(scores, np.float64), np.nan)
        except (TypeError, ValueError):
            raise DataError("A score is not a number. Give one number for each case.") from None
        if values.ndim > 1 and values.shape[1:] != (1,):
            raise DataError(f"The scores have shape {values.shape}. Give one for each case, such as [:, 1].")
        return np.asarray(values).ravel()

    def sql(self, column: str | tuple[str, ...] | None = None, *, quote: str | None = None) -> str:
        """Return a CASE expression that gives the same actions.

        NULL and NaN give NULL. Text is read as a number; any other text gives NULL or the engine's error.

        A policy with `action` or `by` reads the configuration's columns. An unknown action or group gives
        NULL.

        Parameters
        ----------
        column
            The column of scores. By default it is "score", or in a policy with rules or segments the column
            that was judged. A tuple holds the table's name and then the column's, and every other column is
            read from that table too.
        quote
            The character to put around each name. Spark, BigQuery and MySQL need a backtick. By default a
            plain name is written as it is, and any other in double quotes.
        """
        rule, names = self.rule, KINDS[self.rule.kind].action_names
        if rule.is_plain:
            return self._by_score(column or (self.score if self.is_computed else "score"), quote)
        from signoff.inputs.columns.actions import codes_of
        from signoff.inputs.dataset import MISSING_GROUP
        from signoff.report.deciding import is_among

        table = () if isinstance(column, str | None) else column[:-1]

        def test(name: str, values: list[str], any_case: bool = False) -> str:
            return is_among(sql_text.dotted((*table, name), quote), values, quote, any_case=any_case)

        def by_score(value: str | None) -> str:
            own = replace(self, rule=rule.of(value))
            return own._by_score(column or self.score, quote) if rule.covers(value) else "NULL"

        rest, blanks = by_score(None), [word.strip().lower() for word in self.missing_values]
        if rule.by and rule.groups:
            own_edges = [(test(rule.by, rule.spellings_of(value)), by_score(value)) for value in rule.groups]
            empty = [(test(rule.by, blanks, True), by_score(MISSING_GROUP))] if blanks else []
            rest = sql_text.case([*empty, *own_edges], rest)
        if not rule.action:
            return rest
        words: dict[str, list[str]] = {}
        for word, code in (codes_of(rule.kind, rule.spellings) | dict.fromkeys(blanks, BY_SCORE)).items():
            if "\\" not in word or code != BY_SCORE or quote:  # only a text export writes \N for NULL
                words.setdefault(rest if code == BY_SCORE else f"'{names[Action(code)]}'", []).append(word)
        return sql_text.case([(test(rule.action, own, True), then) for then, own in words.items()], "NULL")

    def _by_score(self, column: str | tuple[str, ...], quote: str | None) -> str:
        name = sql_text.dotted([column] if isinstance(column, str) else column, quote)
        traits = KINDS[self.rule.kind]
        *actions, rest = (traits.action_names[action] for action in traits.actions)
        cases = [(test, "NULL") for test in sql_text.is_no_number(name)]
        cases += [
            (sql_text.reaches(name, edge, self.rule.direction), f"'{action}'")
            for edge, action in zip(self.rule.edges, actions, strict=True)
            if edge is not None
        ]
        return sql_text.case(cases, f"'{rest}'")


@dataclass(frozen=True)
class DeployedTargets:
    """The rules of a model with several labels, which were judged together."""

    targets: dict[str, DeployedPolicy | DeployedClasses]
    columns: dict[str, str]  # that of each target's score
    model: str
    version: str
    verdict: str | None
    computed: tuple[str, ...] = ()  # the targets whose score was worked out from other columns

    def decide(self, scores: Any) -> Any:
        """Return each target's actions by its name.

        Parameters
        ----------
        scores
            A mapping or a frame, in which each column has the name of a target or of its score. An array or
            a list with a column for each target, in order, gives the same shape back.

        Raises
        ------
        DataError
            If a target has no score, or one is missing.
        """
        if has_columns(scores):
            classes = {name: own for name, own in self.targets.items() if isinstance(own, DeployedClasses)}
            known = set(column_names(scores))
            # A column with a target's own name is more often its label.
            keys = {
                name: column if column in known or name in self.computed else name
                for name, column in self.columns.items()
                if name not in classes
            }
            keys = {name: key for name, key in keys.items() if self.targets[name].rule.is_plain}
            if absent := [name for name, key in keys.items() if key not in known]:
                raise DataError(self._lacking(absent[0]))
            return {
                name: own.decide(scores[keys[name]] if name in keys else scores)
                for name, own in self.targets.items()
            }
        values = np.asanyarray(scores, object if isinstance(scores, list | tuple) else None)
        if values.ndim not in (1, 2) or values.shape[-1] != len(self.targets):
            raise DataError(
                f"The scores have shape {values.shape}. Give a column for each of {list(self.targets)}."
            )
        decided = np.stack(
            [own.decide(values[..., at]) for at, own in enumerate(self.targets.values())], axis=-1
        )
        return decided.tolist() if isinstance(scores, list | tuple) else decided

    def sql(self, columns: Mapping[str, str] | None = None, *, quote: str | None = None) -> dict[str, str]:
        """Return a CASE expression for each target.

        Parameters
        ----------
        columns
            A column for each target that should not read the one on which it was judged.
        quote
            The character to put around each name. Spark, BigQuery and MySQL need a backtick.
        """
        names = self.columns | dict(columns or {})
        return {
            name: own.sql(columns, quote=quote)
            if isinstance(own, DeployedClasses)
            else own.sql(names[name], quote=quote)
            for name, own in self.targets.items()
        }

    def _lacking(self, name: str) -> str:
        wanted = "it"
        if name in self.computed:
            is_selective = self.targets[name].rule.kind == "selective"
            wanted = f"the probability of the {'top' if is_selective else 'positive'} class"
        return f"There is no score for {name!r}. Give {wanted} as {self.columns[name]!r}."


def load_policy(path: str | os.PathLike[str], *, allow_unapproved: bool = False) -> DeployedPolicy | Any:
    """Read a policy.json, or the one in a report's folder.

    That of several targets is a `DeployedTargets`, and that of several classes a `DeployedClasses`.

    Parameters
    ----------
    path
        The policy.json, or the folder that holds it.
    allow_unapproved
        Whether to accept a policy that failed, was inconclusive or comes from a draft.

    Raises
    ------
    StoredError
        If it cannot be read or was edited; or, unless `allow_unapproved`, if it is a draft, failed or
        was inconclusive.
    """
    path = Path(path)
    try:
        path = path / "policy.json" if path.is_dir() else path
        fields = read_fields(path.read_bytes(), str(path))
    except OSError as error:
        raise StoredError(f"{path}: {error.strerror}. Give the policy.json of a report.") from None
    with well_formed(str(path)):
        if not allow_unapproved and (fields["draft"] or fields["verdict"] not in ("pass", None)):
            state = "comes from a draft" if fields["draft"] else f"has the verdict {fields['verdict']!r}"
            raise StoredError(
                f"{path}: this policy {state}. Deploy one that passed, or set allow_unapproved=True."
            )
        if "targets" not in fields:
            return _deployed(fields, path, "computed score" if fields.get("is_computed") else None)
        parts = {name: fields["targets"][name] for name in fields["names"] if name in fields["targets"]}
        if not allow_unapproved and (
            len(parts) < len(fields["names"])
            or any(own["verdict"] not in ("pass", None) for own in parts.values())
        ):
            raise StoredError(f"{path}: its verdict is not that of its targets. Restore it from the archive.")
        # The column that such a score came from holds another number, so it must not be taken for it.
        computed = tuple(fields.get("computed", ()))
        return DeployedTargets(
            {
                name: _deployed(own, path, f"score of {name}" if name in computed else None)
                for name, own in parts.items()
            },
            {
                name: f"score of {name}" if name in computed else own["freeze"]["score"]
                for name, own in parts.items()
            },
            fields["model"],
            fields["version"],
            fields["verdict"],
            computed,
        )


def _deployed(fields: Fields, path: Path, computed: str | None) -> Any:
    def edges(of: Fields) -> list[float | None]:
        return [None if of[key] is None else float(of[key]) for key in ("threshold", "abstain_from")]

    threshold, abstain_from = edges(fields)
    groups = {value: Edges(*edges(own)) for value, own in fields.get("groups", {}).items()}
    more = {key: fields.get(key) for key in ("by", "closed", "action", "spellings", "rule")}
    rule = Policy(fields["kind"], fields["direction"], threshold, abstain_from, groups=groups or None, **more)
    if rule_digest(rule, fields.get("answers")) != fields["rule_digest"]:
        raise StoredError(f"{path}: its rule was edited after it was judged. Restore it from the archive.")
    freeze = fields["freeze"]
    policy = DeployedPolicy(
        rule,
        freeze["model"],
        freeze["version"],
        fields["verdict"],
        computed or freeze["score"],
        fields.get("model_sha256"),
        tuple(fields.get("missing_values", ())),
        computed is not None,
    )
    if answers := fields.get("answers"):
        return DeployedClasses(policy, answers, freeze["score"], policy.model, policy.version, policy.verdict)
    return policy
