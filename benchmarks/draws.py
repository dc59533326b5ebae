"""Whole draws through the Python API, on synthetic pools with no labels, clusters, money or targets."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl

import signoff

Rows = Callable[
    [np.random.Generator, int, bool], pl.DataFrame
]  # with `hidden`, errors are where none is expected


@dataclass(frozen=True, kw_only=True)
class Scene:
    rows: Rows
    config: dict
    gate: str  # with {} for its limit
    limit: float  # which the model meets
    value: Callable[[pl.DataFrame], float]  # of the gated measure
    labels: tuple[str, ...]
    pool: int = 10_000
    validation: int = 0


def answers(per_prompt: Callable[[np.random.Generator, int], np.ndarray] | None = None) -> Rows:
    """The risk is 1.7% from a confidence of 0.2. A grader doubts 80% of the errors, and 5% of the rest.

    A tenth of the prompts are hard, and have nearly two thirds of the errors.
    """

    def rows(rng: np.random.Generator, size: int, hidden: bool) -> pl.DataFrame:
        sizes = per_prompt(rng, size) if per_prompt else np.ones(size, int)
        sizes = sizes[np.cumsum(sizes) <= size]
        prompt = np.repeat(np.arange(len(sizes)), sizes)
        confidence, is_hard = rng.random(len(prompt)), (rng.random(len(sizes)) < 0.1)[prompt]
        risk = np.where(confidence < 0.2, 0.15, 0.002 + 0.0703 * (1 - confidence) ** 2) * np.where(
            is_hard, 6.4, 0.4
        )
        wrong = rng.random(len(prompt)) < risk
        doubted = rng.random(len(prompt)) < np.where(wrong, 0.8, 0.05)
        if hidden:  # whole prompts go wrong, the larger ones more often, and the grader is sure of them
            is_broken = (rng.random(len(sizes)) < 0.033 * np.sqrt(sizes / sizes.mean()))[prompt]
            wrong, doubted = wrong | is_broken, doubted & ~is_broken
        return pl.DataFrame({"prompt": prompt, "score": confidence, "grader": ~doubted, "correct": ~wrong})

    return rows


def payments(rng: np.random.Generator, size: int, hidden: bool) -> pl.DataFrame:
    """Frauds are 3%, and amounts are log-normal up to 2,000. Hidden frauds are small, and score very low."""
    fraud = rng.random(size) < 0.03
    amount, score = np.minimum(np.exp(rng.normal(4, 1.3, size)).round(2), 2000), rng.normal(3.6 * fraud)
    if hidden:
        fraud |= (score < 0) & (amount < 200) & (rng.random(size) < 0.03)
    return pl.DataFrame(
        {"customer": rng.integers(size // 3, size=size), "score": score, "eur": amount, "label": fraud}
    )


HARMS = ("abuse", "fraud", "self_harm", "spam", "violence")


def messages(rng: np.random.Generator, size: int, hidden: bool) -> pl.DataFrame:
    """Each harm is in 3% of the messages. Hidden ones are of the first kind, and score low for every kind."""
    harms = rng.random((len(HARMS), size)) < 0.03
    scores = rng.normal(4.2 * harms)
    if hidden:
        harms[0] |= (scores.max(axis=0) < 1) & (rng.random(size) < 0.03)
    return pl.DataFrame(
        {
            **dict(zip(HARMS, harms, strict=True)),
            **{f"{h}_score": s for h, s in zip(HARMS, scores, strict=True)},
        }
    )


def _risk(rows: pl.DataFrame) -> float:
    return 1 - rows.filter(pl.col("score") >= 0.2)["correct"].mean()


def _missed_money(rows: pl.DataFrame) -> float:
    frauds = rows.filter("label")
    return frauds.filter(pl.col("score") < 2)["eur"].sum() / frauds["eur"].sum()


_ANSWERING = {"task": "selective", "correct": "correct", "id": "id"}
_ASSISTANT = Scene(
    rows=answers(),
    config={
        "data": _ANSWERING,
        "costs": {"abstain": 0.1},
        "policy": {"threshold": 0.2},
        "sample": {"proxy": "grader", "budget": 300},
    },
    gate="risk<={}",
    limit=0.05,
    value=_risk,
    labels=("correct",),
)
_MONEY = {"id": "id", "amount": "eur", "max_amount": 2000}
_PAYMENTS = Scene(
    rows=payments,
    config={"data": _MONEY, "policy": {"threshold": 2}, "sample": {"budget": 6000}},
    gate="miss_rate<={} by amount",
    limit=0.25,
    value=_missed_money,
    labels=("label",),
    pool=30_000,
    validation=10_000,
)


def _with(scene: Scene, budget: int, **data: object) -> dict:
    return scene.config | {
        "data": scene.config["data"] | data,
        "sample": scene.config["sample"] | {"budget": budget},
    }


SCENES = {
    "An assistant, from no labels": _ASSISTANT,
    "The same, with no stated threshold": replace(
        _ASSISTANT, config={**_with(_ASSISTANT, 900), "policy": None}, value=lambda rows: np.nan
    ),
    "Five answers to a prompt": replace(
        _ASSISTANT,
        rows=answers(lambda rng, size: np.full(size, 5)),
        config=_with(_ASSISTANT, 1200, cluster="prompt", max_cluster=5),
    ),
    "From 1 to 30 answers to a prompt": replace(
        _ASSISTANT,
        rows=answers(lambda rng, size: np.minimum(rng.zipf(2.2, size), 30)),
        config=_with(_ASSISTANT, 3000, cluster="prompt", max_cluster=30),
        pool=30_000,
    ),
    "Missed money": _PAYMENTS,
    "Missed money, by customer": replace(
        _PAYMENTS, config=_with(_PAYMENTS, 6000, cluster="customer", max_amount=4000)
    ),
    "Five harms, from no labels": Scene(
        rows=messages,
        config={
            "data": {"id": "id"},
            "policy": {"threshold": 2},
            "target": [{"name": harm, "score": f"{harm}_score", "label": harm} for harm in HARMS],
            "sample": {"budget": 2500},
        },
        gate="recall>={}",
        limit=0.7,
        value=lambda rows: (rows.filter(HARMS[0])[f"{HARMS[0]}_score"] >= 2).mean(),
        labels=HARMS,
    ),
}


def _named(rows: pl.DataFrame, prefix: str) -> pl.DataFrame:
    keys = [name for name in ("prompt", "customer") if name in rows]
    return rows.with_row_index("id").with_columns(
        (prefix + pl.col(name).cast(str)).alias(name) for name in ("id", *keys)
    )


@cache
def _true_value(name: str) -> float:
    scene = SCENES[name]
    return scene.value(scene.rows(np.random.default_rng(0), 4_000_000, True))


def trial(
    name: str, seed: int, *, broken: bool = False, **changes: object
) -> tuple[signoff.Sample, signoff.Result, int]:
    """Draw, label and judge one new pool. Return the draw, the result and the labels that were asked for.

    If `broken`, the pool has errors that nothing points to, and the limit is the true value.
    """
    scene, rng = replace(SCENES[name], **changes), np.random.default_rng([seed, broken])
    config = scene.config | {"gate": [scene.gate.format(_true_value(name) if broken else scene.limit)]}
    pool = _named(scene.rows(rng, scene.pool, broken), "p")
    data = {"pool": pool.drop(scene.labels)}
    if scene.validation:
        data["validation"] = _named(scene.rows(rng, scene.validation, False), "v")
    ids: list[str] = []
    while True:
        draw = signoff.sample(data, config, seed=seed)
        ids += draw.ids
        data["labels"] = pool.filter(pl.col("id").is_in(ids)).select("id", *scene.labels)
        if draw.look:
            return draw, signoff.evaluate(data, config, sample=draw), len(ids)
