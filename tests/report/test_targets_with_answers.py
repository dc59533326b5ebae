"""Several targets in a selective task, or scored by the predicted class."""

import html

import numpy as np
import polars as pl
import pytest
from support.projects import rows

import signoff

NAMES = ("a", "b")
MODEL = {"name": "m", "version": "1"}


def answered(seed):
    """Return synthetic rows with each form of score, for two targets."""
    columns = {}
    for at, name in enumerate(NAMES):
        frame = rows(10 * seed + at, digits=6)
        score, label = frame["score"].to_numpy(), frame["label"].to_numpy()
        said = (score >= 0.5).astype(int)
        own = {"": label, "_p": score, "_q": 1 - score, "_said": said, "_right": (said == label).astype(int)}
        columns |= {name + key: values for key, values in own.items()}
        columns[f"{name}_top"] = np.maximum(score, 1 - score)
    return pl.DataFrame(columns)


def config(form):
    def target(name):
        return {"name": name} | {
            "correct": {"score": f"{name}_top", "correct": f"{name}_right"},
            "prediction": {"score": f"{name}_top", "prediction": f"{name}_said", "label": name},
            "probabilities": {"probabilities": {"0": f"{name}_q", "1": f"{name}_p"}, "label": name},
            "top-label": {"score": f"{name}_top", "prediction": f"{name}_said", "label": name},
        }[form]

    stated = {"model": MODEL, "target": [target(name) for name in NAMES], "policy": {"threshold": 0.7}}
    if form == "top-label":
        return stated | {"gate": ["precision>=0.6"]}
    return stated | {"data": {"task": "selective"}, "costs": {"abstain": 0.2}, "gate": ["risk<=0.2"]}


@pytest.mark.parametrize(
    ("form", "sentence"),
    [
        ("correct", "“b_right” says whether an answer is right"),
        ("prediction", "an answer is right when “b_said” equals “b”"),
        ("probabilities", "the probability of the top class"),
        ("top-label", "worked out from “b_top” and “b_said”"),
    ],
)
def test_each_form_is_judged_described_deployed_and_checked(form, sentence, project):
    frame, served = answered(1), answered(2)
    judged_on, action = ("_p", "flag") if form == "top-label" else ("_top", "answer")
    result = signoff.evaluate(frame, config(form)).require()
    page = result.write("out", pdf=False)["report.html"].read_text("utf-8")
    assert sentence in html.unescape(page.replace("<bdi>", "").replace("</bdi>", ""))
    assert project.run("verify", "out").status == 0
    check = signoff.check(served, config(form), policy="out", period="May")
    check.write("checked", pdf=False)
    assert project.run("verify", "checked").status == 0

    deployed = signoff.load_policy("out")
    if form in ("probabilities", "top-label"):
        with pytest.raises(signoff.SignoffError, match=r"probability of the \w+ class as 'score of a'"):
            deployed.decide(served)
        assert '"score of b"' in deployed.sql()["b"]
        served = served.with_columns(pl.col(name + judged_on).alias(f"score of {name}") for name in NAMES)
    for name, actions in deployed.decide(served).items():
        reached = served[name + judged_on] >= 0.7
        assert (actions == action).tolist() == reached.to_list()
        assert check.targets[name].periods[0].actions[action] == reached.sum()
        assert sum(result.targets[name].outcome.cells[:2]) == (frame[name + judged_on] >= 0.7).sum()


def test_arrays_of_a_selective_task_give_what_a_frame_gives():
    frame, stated = answered(1), config("correct")
    expected = signoff.evaluate(frame, stated)
    del stated["target"]
    scores, right = (frame.select(f"a{key}", f"b{key}").to_numpy() for key in ("_top", "_right"))
    found = signoff.evaluate(scores=scores, labels=right, config=stated)
    for own, due in zip(found.targets.values(), expected.targets.values(), strict=True):
        assert own.measures == due.measures
