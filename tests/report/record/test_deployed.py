import json
import math
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support.policies import AWKWARD_SCORES, DEPLOYED
from support.projects import ONE_FILE, ROOT, TWO_FILES, fixed, gate, rows

import signoff
from signoff.metrics.core.policy import Policy
from signoff.report.deploy import DeployedPolicy


@pytest.mark.parametrize(
    ("settings", "counted"),
    [
        ("", {"flag": (0, 1), "clear": (4, 5)}),
        ('direction = "lower"\n', {"flag": (0, 1), "clear": (4, 5)}),
        ("[costs]\nabstain = 0.2\n", {"flag": (0, 1), "review": (2, 3), "clear": (4, 5)}),
        (
            'task = "selective"\ncorrect = "label"\n[costs]\nabstain = 0.3\n',
            {"answer": (0, 1), "abstain": (2, 3)},
        ),
    ],
)
def test_the_policy_decides_the_judged_rows_as_the_report_counted_them(splits, settings, counted):
    ran = splits.report(TWO_FILES + settings)
    decided = signoff.load_policy(ran.folder / "policy.json").decide(rows(2)["score"])
    cells = ran.result["outcome"]["cells"]
    assert {action: (decided == action).sum() for action in counted} == {
        action: cells[first] + cells[second] for action, (first, second) in counted.items()
    }


def test_scores_come_in_any_container():
    policy, scores = DEPLOYED[0], [0.9, 0.1]
    assert (policy.decide(0.9), policy.decide(scores), policy.decide([])) == ("flag", ["flag", "clear"], [])
    for given in (np.array(scores), np.array([scores]).T, pd.Series(scores), pl.Series(scores)):
        assert policy.decide(given).tolist() == ["flag", "clear"]


@pytest.mark.parametrize(
    "scores",
    [
        math.nan,
        None,
        [0.9, None],
        ["high"],
        [[0.1, 0.9]],
        pl.Series([0.9, None]),
        pd.Series([0.9, None], dtype="Float64"),
        np.ma.masked_array([0.9, 0.1], [False, True]),
    ],
)
def test_a_score_that_is_missing_or_no_number_raises(scores):
    with pytest.raises(signoff.DataError):
        DEPLOYED[0].decide(scores)


@pytest.mark.parametrize("policy", DEPLOYED)
@pytest.mark.parametrize(("column", "quote"), [("score", None), ('a "b"; --', None), ("order", "`")])
def test_sqlite_decides_alike(policy, column, quote):
    query = (
        f'SELECT {policy.sql(column, quote=quote)} FROM (SELECT ? AS score, ? AS [a "b"; --], ? AS [order])'
    )
    database = sqlite3.connect(":memory:")
    found = [database.execute(query, [score] * 3).fetchone()[0] for score in [*AWKWARD_SCORES, None, "NA"]]
    database.close()
    assert found == [*policy.decide(AWKWARD_SCORES), None, None]


def in_sqlite(expression, column, values):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE p ({column})")
        database.executemany("INSERT INTO p VALUES (?)", [[value] for value in values])
        return [row[0] for row in database.execute(f"SELECT {expression} FROM p ORDER BY rowid")]


@pytest.mark.parametrize("kind", ["TEXT", "REAL", ""])
@pytest.mark.parametrize(
    ("direction", "above", "below"), [("higher", "flag", "clear"), ("lower", "clear", "flag")]
)
def test_sqlite_reads_text_as_a_number_or_not_at_all(kind, direction, above, below):
    due = {"7": below, "100": above, "50": "flag", "50.0": "flag", " 1e2": above, "-60": below, "0": below}
    due |= dict.fromkeys(["", "NA", "nan", "70 kg", "70,5", "-7x", "0x10", None])
    policy = DeployedPolicy(Policy("threshold", direction, 50.0), "m", "1", "pass")
    assert in_sqlite(policy.sql(), f"score {kind}", due) == list(due.values())


@pytest.mark.parametrize("name", ["out.score", "current_date", "CURRENT_TIME", "null", "order", "a */ b"])
def test_a_name_that_sql_would_misread_is_quoted(name):
    policy = DeployedPolicy(Policy("threshold", "higher", 50.0), "m", "1", "pass")
    for column in (name, ("p", name)):
        assert in_sqlite(policy.sql(column), f"[{name}] REAL", [7, 100]) == ["clear", "flag"]


@pytest.mark.parametrize(
    ("settings", "options", "named"),
    [
        (fixed(0.5) + gate("recall", "min", 0.99), [], "fail"),
        (fixed(0.5) + gate("recall", "min", 0.83), [], "inconclusive"),
        ("", ["--draft"], "draft"),
    ],
)
def test_a_policy_that_did_not_pass_is_refused_unless_asked_for(splits, settings, options, named):
    folder = splits.report(TWO_FILES + settings, *options).folder
    with pytest.raises(signoff.StoredError, match=named):
        signoff.load_policy(folder)
    assert signoff.load_policy(folder, allow_unapproved=True).decide(1) == "flag"


def test_an_edited_or_absent_or_foreign_file_is_refused(splits):
    path = splits.report(ONE_FILE).folder / "policy.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"threshold": 0.123}))
    for wrong in (path, "absent.json", path.with_name("result.json"), "scores.csv"):
        with pytest.raises(signoff.StoredError):
            signoff.load_policy(wrong, allow_unapproved=True)


def test_a_format_1_policy_loads_without_any_library_of_the_report():
    stored = ROOT / "tests/stored/format-1/archive/stored-example/1/1/policy.json"
    script = (
        "import signoff, sys\n"
        "policy = signoff.load_policy(sys.argv[1], allow_unapproved=True)\n"
        "print(policy.rule.threshold, *policy.decide([1, 0]), bool(policy.sql()))\n"
        "print(*{'matplotlib', 'weasyprint', 'polars', 'scipy', 'jinja2'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, stored], text=True)
    assert printed.split() == [str(json.loads(stored.read_text())["threshold"]), "flag", "clear", "True"]
