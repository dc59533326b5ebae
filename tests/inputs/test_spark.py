import json
import os
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import pytest
from support.policies import AWKWARD_SCORES, DEPLOYED
from support.projects import ROOT, rows, sized, with_ids
from support.reading import pairs, periods, read, refusal, tallied

import signoff
from signoff.errors import DataError

pytestmark = [
    pytest.mark.xdist_group("spark"),
    pytest.mark.skipif(not (shutil.which("java") or os.environ.get("JAVA_HOME")), reason="Spark needs Java"),
    pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::FutureWarning:pyspark"),
]


@pytest.fixture(scope="module")
def spark(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Any]:
    """SPARK_REMOTE=sc://127.0.0.1:15002 runs these through a Spark Connect server of your own."""
    builder = pytest.importorskip("pyspark.sql").SparkSession.builder
    if "SPARK_REMOTE" in os.environ:
        yield builder.getOrCreate()
        return
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",  # quick to warm up
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)  # or its workers take the first python3 on the path
        session = builder.master("local[2]").config(map=settings).getOrCreate()
    yield session
    session.stop()


def frame() -> pl.DataFrame:
    random, size = np.random.default_rng(0), 600
    return pl.DataFrame(
        {
            "score": random.choice([*np.arange(11) / 10, 0.29999999999999993, 0.55, -0.0, np.nan], size),
            "a.b": random.random(size, "f4"),
            "half": np.full(size, 0.55),
            "label": random.choice(["1", " 1.0", "0", "NA"], size),
            "guess": random.integers(0, 2, size),
            "n": random.integers(0, 4, size),
            "g": random.choice(["x", "007", ""], size),
            "c": random.integers(0, 400, size),
            "id": [f" r{row % 290}" if row % 300 < 290 else None for row in range(size)],
            "part": ["validation"] * 300 + ["Test"] * 300,
            "stage": ["dev"] * 250 + ["train"] * 50 + ["Holdout"] * 300,
        }
    ).with_columns(text=pl.col("score").cast(pl.String))


@pytest.mark.parametrize(
    "settings",
    [
        {
            "split": "part",
            "id": "id",
            "cluster": "c",
            "count": "n",
            "weight": False,
            "groups": ["g"],
            "baseline": "a.b",
        },
        {
            "score": "a.b",
            "baseline": {"score": "text", "resolution": "0.5"},
            "resolution": "0.1",
            "direction": "lower",
        },
        {"split": "part", "draft": True, "task": "selective", "prediction": "guess", "resolution": "0.1"},
        {"task": "selective", "probabilities": {"1": "half", "0": "score"}, "resolution": "0.1"},
        {
            "task": "selective",
            "probabilities": {"1": "half", "0": "score"},
            "scale": "log",
            "resolution": "0.01",
        },
        {
            "split": "stage",
            "id": "id",
            "ignore": 0,
            "missing_values": [0.55, "X"],
            "groups": "g",
            "resolution": "0.1",
        },
        {"prediction": "guess"},
    ],
)
def test_spark_gives_what_the_embedded_engine_gives(spark: Any, settings: dict[str, Any]) -> None:
    remote = read(spark.createDataFrame(frame().to_arrow()), missing="drop", **settings)
    local = read(frame(), missing="drop", **settings)
    # The unused columns of a Spark frame are not screened.
    assert replace(remote, first=local.first, test=local.test, doubts=local.doubts) == local
    for ours, theirs in zip(
        filter(None, (remote.first, remote.test)), filter(None, (local.first, local.test)), strict=True
    ):
        assert (tallied(ours), ours.records, ours.dropped) == (
            tallied(theirs),
            theirs.records,
            theirs.dropped,
        )
        if "cluster" in settings:
            sizes = [sorted(split.cases.count_by(split.cases.clusters, 400)) for split in (ours, theirs)]
            assert sizes[0] == sizes[1]


def test_nested_keys_and_vectors(spark: Any) -> None:
    from pyspark.ml.linalg import Vectors

    given = spark.createDataFrame(
        [
            (Vectors.dense(0.1, 0.9), ([0.1, 0.9],), {"yes": 0.9}, '{"p": [0.1, 0.9]}', 1),
            (Vectors.sparse(2, [0], [1.0]), ([1.0, 0.0],), {"yes": 0.0}, '{"p": [1, 0]}', 0),
        ]
    ).toDF("vector", "out", "map", "text", "label")
    for score in ("vector[1]", "out._1[-1]", "map.yes", "text.p[1]"):
        assert sorted(pairs(read(given, score=score))) == [(0, False), (0.9, True)]
    assert "there is no 'out.p'" in refusal(given, score="out.p")
    assert "'vector[1]'" in refusal(given, score="vector")


def test_twin_columns_must_agree(spark: Any) -> None:
    assert pairs(read(spark.sql("SELECT 0.5d score, 1 label, 0.5d score"))) == [(0.5, True)]
    assert "they differ" in refusal(spark.sql("SELECT 0.5d score, 1 label, 0.6d score"))


def test_the_manuals_sql_keeps_doubles_and_nan(spark: Any) -> None:
    coarser = re.findall("```sql\n(.*?)```", (ROOT / "docs/data.md").read_text("utf-8"), re.S)[1]
    scores = [0.1, -0.3, 1e300, -np.inf, np.nan, None]
    found = spark.createDataFrame([(score,) for score in scores], "score double").selectExpr(coarser)
    assert found.dtypes[0][1] == "double"
    np.testing.assert_equal(
        [row[0] for row in found.collect()], [104857 / 2**20, -314573 / 2**20, *scores[2:]]
    )


def test_only_the_tally_comes_back_and_nothing_is_cached(spark: Any, monkeypatch: pytest.MonkeyPatch) -> None:
    for refused in ("persist", "cache"):  # as on serverless hosts
        monkeypatch.setattr(type(spark.range(1)), refused, None)
    split = read(
        spark.range(10**5).selectExpr("id / 1e5 as score", "id % 2 as label"), resolution="0.1"
    ).first
    assert (len(split.cases.scores), set(tallied(split).values()), split.records) == (20, {5_000}, 10**5)


@pytest.mark.parametrize(
    ("score", "settings", "words"),
    [
        ("0.5", {"id": "label"}, "repeats an id: '0', '1'"),
        ("1.005d", {"scale": "probability", "resolution": "0.1"}, "not a probability: '1.005'"),
        ("9007199254740993", {"resolution": "10"}, "too large"),
        ("'1.5d'", {"resolution": "0.1"}, "not a number: '1.5d'"),
        ("cast(null as double)", {}, "is missing"),
    ],
)
def test_faults_are_not_tallied_away(spark: Any, score: str, settings: dict[str, Any], words: str) -> None:
    assert words in refusal(spark.range(4).selectExpr(f"{score} as score", "id % 2 as label"), **settings)


@pytest.mark.parametrize("data", [{"id": "id"}, {"resolution": "0.1"}, {}], ids=["ids", "grid", "scores"])
def test_a_frame_is_sketched_as_its_file_is(spark: Any, tmp_path: Any, data: dict[str, str]) -> None:
    local = with_ids(rows(1, 2000, digits=9)).with_columns(pl.col("id").cast(pl.Float64).cast(pl.String))
    config = {"data": data, "policy": {"threshold": 0.5}}
    sketches = []
    for name, given in (("local", local), ("spark", spark.createDataFrame(local.to_arrow()))):
        signoff.evaluate(given, config, ledger=tmp_path / name)
        sketches.append(json.loads((tmp_path / name).read_text())["judged"]["sketches"])
    assert sketches[0] == sketches[1]
    assert (
        signoff.evaluate(local.reverse()[:1500], config, ledger=tmp_path / "spark").basis.history.reuse
        == "rows-removed"
    )


def test_spark_decides_as_a_deployed_policy_does(spark: Any) -> None:
    scores = spark.createDataFrame([(score,) for score in [*AWKWARD_SCORES, None, np.nan]], "`a b` double")
    found = scores.selectExpr(*(policy.sql("a b", quote="`") for policy in DEPLOYED)).collect()
    expected = [(*policy.decide(AWKWARD_SCORES), None, None) for policy in DEPLOYED]
    assert list(zip(*found, strict=True)) == expected
    texts = spark.createDataFrame([(repr(score),) for score in AWKWARD_SCORES], "score string")
    assert [row[0] for row in texts.selectExpr(DEPLOYED[0].sql()).collect()] == list(expected[0][:-2])


@pytest.mark.parametrize(
    "data",
    [
        {"test_share": 0.4, "id": "id", "weight": "w"},
        {"test_share": 0.5, "cluster": "c", "prevalence": 0.05, "time": "day"},
        {"time": "day", "test_from": "2026-02-10", "label_delay": 20, "resolution": "0.1"},
        {"time": "at", "test_from": "2026-02-10T12:00", "weight": "k", "drawn_by": "label"},
    ],
)
def test_spark_weighs_and_divides_alike(spark: Any, data: dict[str, Any]) -> None:
    day = pl.date(2026, 1, 1) + pl.duration(days=pl.col("id") % 100)
    given = with_ids(sized(rows(1, 900, digits=2))).with_columns(
        c=pl.col("id") // 3, k=20 - 19 * pl.col("label"), day=day, at=day.cast(pl.Datetime("us", "UTC"))
    )
    config = {"data": data | {"amount": "eur"}, "costs": {"false_negative": {"per_amount": 0.1}}}
    remote, local = (
        signoff.evaluate(frame, config) for frame in (spark.createDataFrame(given.to_arrow()), given)
    )
    assert (remote.policy, remote.timing) == (local.policy, local.timing)
    assert remote.outcome.cells == local.outcome.cells
    assert remote.measures["cost"].upper == pytest.approx(local.measures["cost"].upper, rel=1e-9)


def test_spark_keeps_apart_what_a_collation_calls_equal(spark: Any) -> None:
    given = pl.DataFrame({"score": 0.5, "label": ["a", "A", "a", "a"], "key": ["x", "X", "y", "Y"]})
    columns = [f"collate({name}, 'UTF8_LCASE') AS {name}" for name in ("label", "key")]
    collated = spark.createDataFrame(given.to_arrow()).selectExpr("score", *columns)
    settings = {"positive": "a", "negative": "A", "groups": ["key"], "id": "key"}
    assert tallied(read(collated, **settings).first) == tallied(read(given, **settings).first)


@pytest.mark.parametrize(
    ("columns", "settings"),
    [
        ({"label": [1, None, -1, 0]}, {"negative": [0, ""], "missing_values": [-1], "missing": "drop"}),
        ({"label": [["a", "b"], [], ["b"], ["a"]], "w": [2, 3, 0, 1]}, {"positive": "a", "weight": "w"}),
    ],
)
def test_spark_reads_blanks_lists_and_weights_of_zero_alike(spark: Any, columns: Any, settings: Any) -> None:
    given = pl.DataFrame({"score": [0.1, 0.2, 0.3, 0.4], **columns})
    remote, local = (read(frame, **settings) for frame in (spark.createDataFrame(given.to_arrow()), given))
    assert (tallied(remote.first), remote.notes) == (tallied(local.first), local.notes)


@pytest.mark.parametrize("hours", [6, 24])
def test_spark_divides_clusters_of_timestamps_alike(spark: Any, hours: int) -> None:
    times = pl.datetime(2026, 1, 1) + pl.duration(hours=pl.col("score") * hours)
    given = pl.DataFrame({"score": range(40), "label": 1}).with_columns(c=times)
    remote = spark.createDataFrame(given.with_columns(pl.col("c").cast(pl.String)).to_arrow())
    remote = remote.withColumn("c", remote.c.cast("timestamp_ntz"))
    first, second = (read(frame, cluster="c", test_share=0.5).test for frame in (remote, given))
    assert tallied(first) == tallied(second)


def test_spark_refuses_a_mistyped_year(spark: Any) -> None:
    days = pl.Series(["2025-06-20"] * 99 + ["2052-06-15"] * 2).str.to_date()
    given = spark.createDataFrame(pl.DataFrame({"t": days, "score": 0.5, "label": 1}).to_arrow())
    assert "which end on 2025-06-20: '2052-06-15" in refusal(given, time="t", label_delay=60)


@pytest.mark.parametrize("every", ["month", "week"])
def test_a_check_tallies_each_period_in_spark(spark: Any, every: Any) -> None:
    random, size = np.random.default_rng(1), 2000
    days = np.datetime64("2025-12-20") + random.integers(0, 80, size)
    given = pl.DataFrame(
        {
            "score": (random.integers(0, 4, size) / 4).astype("f4"),
            "label": random.choice(["1", "0", "NA", "pad"], size),
            "t": pl.Series(days).scatter([3, 4], None),
            "id": np.arange(size),
        }
    )
    settings = {"label_delay": 20, "ignore": "pad", "missing": "drop", "id": "id"}

    def described(rows: Any) -> list[tuple[Any, ...]]:
        found = []
        for period in periods(rows, every, **settings):
            dataset = period.read(labels="due")
            split, gone = dataset.first, dataset.first.left_out
            waiting = 0 if gone.not_due is None else gone.cases.total(gone.not_due)
            when = period.name, period.days, period.labels_due, period.is_due
            found.append((*when, period.records, split.dropped, waiting, tallied(split), dataset.score_type))
        return found

    in_spark = spark.createDataFrame(given.to_arrow())
    assert described(in_spark) == described(given)
    assert len(periods(in_spark, every, **settings)[0].read(labels="none").first.unlabelled.scores) <= 12


def test_a_batch_in_spark_needs_no_dates_and_repeats_no_id(spark: Any) -> None:
    given = spark.createDataFrame([(0.5, 1, 7), (0.5, 1, 7), (0.2, 0, 8)], "score double, label int, id int")
    assert [(period.name, period.records) for period in periods(given, batch="May")] == [("May", 3)]
    with pytest.raises(DataError, match="repeats an id: '7'"):
        periods(given, batch="May", id="id")
