"""How often a broken gate passes when it is tried again, and how a good model fares. The data are synthetic.

Every run goes through `signoff.evaluate` with a ledger. Usage: python benchmarks/tries.py [SERIES]
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.stats import binom, norm

import signoff

LIMIT, BROKEN, GOOD = 0.9, 0.8999, 0.95  # recalls


def scored(rng, positives, recall, first_id=0):
    """Return rows of which every other one is positive, with this true recall at a threshold of 0."""
    label = np.tile([1, 0], positives)
    score = rng.normal(size=len(label)) + np.where(label, norm.ppf(recall), -1.5)
    return {"id": np.arange(len(label)) + first_id, "label": label, "score": score}


def judge(rows, ledger, version=1, gates=(), **data):
    config = {
        "model": {"name": "synthetic", "version": str(version)},
        "data": {"id": "id", **data},
        "policy": {"threshold": 0},
        "gate": [{"measure": "recall", "min": LIMIT}, *gates],
    }
    return signoff.evaluate(rows, config, ledger=ledger)


def seeds(rng, ledger):
    """Try up to ten seeds of a broken model on one benchmark, and return each result."""
    results = []
    while len(results) < 10 and not (results and results[-1].verdict == "pass"):
        results.append(judge(scored(rng, 400, BROKEN), ledger, len(results), benchmark=True))
    return results


def top_ups(rng, ledger):
    """Top a broken model's rows up to the size that the page advises, while that is at most 20,000."""
    rows = scored(rng, 400, BROKEN)
    results = [judge(rows, ledger)]
    while (advice := results[-1].gates[0].fresh_sample) and advice.cases <= 20_000:
        held = len(rows["id"])
        more = scored(rng, advice.cases - held // 2, BROKEN, held)
        rows = {name: np.concatenate([rows[name], more[name]]) for name in rows}
        results.append(judge(rows, ledger))
    return results


def weekly(rng, ledger):
    """Judge twenty versions of a good model. Week 6 corrects a label, and week 11 adds a gate.

    Weeks 6 and 7 are judged on two branches, of which only the first has the correction.
    """
    results, branch = [], ledger.with_suffix(".branch")
    for week in range(1, 21):
        rows, data = scored(rng, 400, GOOD), {"benchmark": True}
        if week == 6:
            shared = ledger.read_bytes()
            branch.write_bytes(shared)
        if week >= 6 and week != 7:
            rows["label"][0], data["reuse_reason"] = 0, "The first label was wrong."
        gates = [{"measure": "specificity", "min": 0.8}] * (week >= 11)
        results.append(judge(rows, branch if week == 7 else ledger, week, gates, **data))
        if week == 7:  # as merge=union does
            ledger.write_bytes(ledger.read_bytes() + branch.read_bytes().removeprefix(shared))
    return results


def chance_of_any_pass(levels, positives=400):
    """Return the exact chance that any of independent seeds passes, at the levels that the product used."""
    hits = np.arange(positives + 1)
    tails = binom.sf(hits - 1, positives, LIMIT)
    return 1 - np.prod([1 - binom.pmf(hits, positives, BROKEN)[tails <= level].sum() for level in levels])


def long_ledger(ledger, lines=10_000):
    """Return the processor's seconds for one run after so many earlier versions."""
    rng = np.random.default_rng(0)
    judge(scored(rng, 400, GOOD), ledger, benchmark=True)
    first = json.loads(ledger.read_text())
    later = first | {"judged": first["judged"] | {"sketches": None}}
    with ledger.open("a") as file:
        file.writelines(json.dumps(later | {"version": f"v{at}"}) + "\n" for at in range(lines - 1))
    rows, start = scored(rng, 400, GOOD), time.process_time()
    judge(rows, ledger, "new", benchmark=True)
    return time.process_time() - start


def main(series):
    with tempfile.TemporaryDirectory() as folder:

        def run(story, times):
            ledgers = (Path(folder, f"{story.__name__}-{at}.jsonl") for at in range(times))
            return [story(np.random.default_rng(at), ledger) for at, ledger in enumerate(ledgers)]

        weeks = [result for results in run(weekly, max(series // 20, 1)) for result in results]
        passed = sum(each.verdict == "pass" for each in weeks)
        blocked = sum(each.evidence == "exploratory" for each in weeks)
        print(f"Weekly versions: {passed} of {len(weeks)} passed, and {blocked} were exploratory", flush=True)
        for story, times in ((seeds, max(series // 5, 1)), (top_ups, series)):
            found = run(story, times)
            passed, tries = sum(each[-1].verdict == "pass" for each in found), sum(map(len, found))
            print(f"{story.__name__}: {passed} of {times} series passed, in {tries} tries", flush=True)
            if story is seeds:
                levels = [each.gates[0].estimate.delta for each in max(found, key=len)]
                print(
                    f"  exactly, at those {len(levels)} levels: {chance_of_any_pass(levels):.2%}", flush=True
                )
        print(f"A ledger of 10,000 lines: {long_ledger(Path(folder, 'long.jsonl')):.2f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
