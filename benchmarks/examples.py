"""Writes the synthetic rows of the bundled examples: `python benchmarks/examples.py`."""

from pathlib import Path

import numpy as np
import polars as pl

EXAMPLES = Path(__file__).resolve().parents[1] / "inputs" / "examples"


def logistic(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


def fabric(rng: np.random.Generator, prefix: str, rows: int) -> pl.DataFrame:
    """Defects are commoner on one line, and harder to see at night."""
    line = rng.choice(["A", "B", "C", "D"], rows, p=[0.35, 0.3, 0.2, 0.15])
    shift = rng.choice(["day", "night"], rows, p=[0.6, 0.4])
    prevalence = np.where(line == "D", 0.13, 0.07)
    defect = rng.random(rows) < prevalence
    gap = np.where(shift == "night", 2.8, 3.3)
    signal = rng.normal(size=rows) + gap * defect
    older = 0.85 * signal + 0.53 * rng.normal(size=rows)

    def probability(seen: np.ndarray, apart: float) -> np.ndarray:
        return logistic(apart * (seen - apart / 2) + np.log(0.08 / 0.92)).round(4)

    return pl.DataFrame(
        {
            "panel": [f"{prefix}{number:05}" for number in range(rows)],
            "line": line,
            "shift": shift,
            "score": probability(signal, 3.0),
            "score_v1": probability(older, 2.5),
            "label": np.where(defect, "defect", "ok"),
        }
    )


def support_answers(rng: np.random.Generator, rows: int) -> pl.DataFrame:
    """An overconfident model that routes tickets to one of five queues."""
    queues = np.array(["billing", "delivery", "login", "refund", "other"])
    truth = rng.choice(5, rows, p=[0.3, 0.25, 0.2, 0.15, 0.1])
    ease = rng.normal(2.9, 1.9, rows) - 1.5 * (truth == 4)
    wrong = rng.random(rows) > logistic(ease)
    answer = np.where(wrong, (truth + rng.choice([1, 2, 3, 4], rows, p=[0.15, 0.15, 0.45, 0.25])) % 5, truth)
    confidence = logistic(0.8 * ease + rng.normal(0.6, 0.4, rows)).round(3)
    return pl.DataFrame({"confidence": confidence, "answer": queues[answer], "queue": queues[truth]})


def card_payments(rng: np.random.Generator, rows: int) -> pl.DataFrame:
    """1,000 a day, of which every fraud is kept and one in 25 of the rest. Large frauds hide better."""
    fraud = rng.random(rows) < 0.006
    online = rng.random(rows) < np.where(fraud, 0.8, 0.45)
    eur = np.minimum(rng.lognormal(np.where(fraud, 4.6, 3.4), 0.9), 1000).round(2)
    signal = rng.normal(size=rows) + fraud * (3.9 - 0.25 * np.log(eur / 100))
    payments = {
        "day": np.datetime64("2026-01-01") + np.sort(rng.integers(0, rows // 1000, rows)),
        "channel": np.where(online, "online", "shop"),
        "eur": eur,
        "score": logistic(2 * signal - 6).round(5),
        "label": np.where(fraud, "fraud", "genuine"),
        "sample_weight": np.where(fraud, 1, 25),
    }
    return pl.DataFrame(payments).filter(fraud | (rng.random(rows) < 1 / 25))


def adverts(rng: np.random.Generator, first: int, rows: int) -> pl.DataFrame:
    """One in 25 is a scam. A cheap judge doubts four in five of those, and one in 20 of the rest."""
    scam = rng.random(rows) < 0.04
    return pl.DataFrame(
        {
            "advert": np.arange(first, first + rows),
            "score": logistic(3.6 * (rng.normal(size=rows) + 3.6 * scam) - 9.7).round(5),
            "judge": (rng.random(rows) < np.where(scam, 0.8, 0.05)).astype(int),
            "scam": scam.astype(int),
        }
    )


def recordings(rng: np.random.Generator, rows: int) -> pl.DataFrame:
    """Three conditions of differing rarity, which may occur together."""
    columns = {"recording": np.arange(1, rows + 1)}
    for name, share, shift in (("af", 0.12, 3.6), ("lbbb", 0.05, 4.2), ("av_block", 0.07, 2.9)):
        present = rng.random(rows) < share
        odds = shift * (rng.normal(size=rows) + shift * (present - 0.5)) + np.log(share / (1 - share))
        columns |= {f"p_{name}": logistic(odds).round(5), name: present.astype(int)}
    return pl.DataFrame(columns)


def loans(rng: np.random.Generator, rows: int) -> pl.DataFrame:
    """Scores run higher in the south at the same risk, and two lists overrule them."""
    region = rng.choice(["north", "south", "west"], rows, p=[0.45, 0.35, 0.2])
    fraud = rng.random(rows) < 0.15
    score = logistic(rng.normal(size=rows) + 2.4 * fraud + 1.2 * (region == "south") - 2).round(4)
    chance = rng.random(rows)
    listed = np.where(chance < np.where(fraud, 0.12, 0.002), "block", "")
    listed = np.where(chance > np.where(fraud, 0.997, 0.93), "allow", listed)
    frame = pl.DataFrame({"score": score, "fraud": fraud.astype(int), "region": region, "list": listed})
    return frame.with_columns(pl.col("list").replace("", None))


def verdicts(rng: np.random.Generator, rows: int) -> pl.DataFrame:
    """A language model says what it makes of each message, and gives no score."""
    harmful = rng.random(rows) < 0.2
    words = np.digitize(rng.normal(size=rows) + 3.6 * harmful, [1.3, 2.0])
    return pl.DataFrame(
        {"verdict": np.array(["safe", "unsure", "unsafe"])[words], "harmful": harmful.astype(int)}
    )


def tickets(rng: np.random.Generator, rows: int) -> pl.DataFrame:
    """Return tickets for four teams. Those about fraud are rare, and look like those about billing."""
    teams, shares = np.array(["billing", "delivery", "fraud", "returns"]), np.array([0.4, 0.3, 0.06, 0.24])
    centres = np.array([[0, 0], [3.6, 0.6], [-0.6, 2.4], [2.4, -2.8]])
    team = rng.choice(len(teams), rows, p=shares)
    seen = centres[team] + rng.normal(size=(rows, 2))
    odds = shares * np.exp(-((seen[:, None] - centres) ** 2).sum(axis=2) / 2)
    chances = (odds / odds.sum(axis=1, keepdims=True)).round(4)
    columns = {f"p_{name}": chances[:, at] for at, name in enumerate(teams)}
    return pl.DataFrame({"ticket": np.arange(1, rows + 1), "team": teams[team], **columns})


if __name__ == "__main__":
    generator = np.random.default_rng(2027)
    fabric(generator, "V", 5000).write_csv(EXAMPLES / "fabric" / "validation.csv")
    fabric(generator, "T", 7500).write_csv(EXAMPLES / "fabric" / "test.csv")
    support_answers(generator, 3000).write_csv(EXAMPLES / "support-answers" / "answers.csv")
    card_payments(generator, 212_000).write_csv(EXAMPLES / "card-fraud" / "payments.csv")
    adverts(generator, 1, 4000).write_csv(EXAMPLES / "adverts" / "validation.csv")
    pool = adverts(generator, 10_001, 16_000)
    pool.drop("scam").write_csv(EXAMPLES / "adverts" / "pool.csv")
    pool.select("advert", "scam").write_csv(EXAMPLES / "adverts" / "labels.csv")
    recordings(generator, 8000).write_csv(EXAMPLES / "heart" / "recordings.csv")
    loans(np.random.default_rng(1), 6000).write_csv(EXAMPLES / "loans" / "applications.csv")
    verdicts(np.random.default_rng(2), 1500).write_csv(EXAMPLES / "verdicts" / "messages.csv")
    tickets(np.random.default_rng(4), 3000).write_csv(EXAMPLES / "tickets" / "tickets.csv")
