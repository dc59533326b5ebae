"""Scope and data: what was judged, with every row accounted for, and the tie rule."""

from signoff.phrases import counted
from signoff.report.render import numbers
from signoff.report.render.view import Row, Section, Subject, Table
from signoff.report.render.words import operator
from signoff.report.text import listed, quoted, upper_first, user


def scope(subject: Subject) -> Section:
    f, words = subject.findings, subject.words
    counts = f.counts
    splits = {"Validation": f.choice.counts, "Test": counts} if f.basis.test_rows else {"All rows": counts}
    rows = [
        Row.of("Records read", *map(numbers.count, f.provenance.records)),
        *(
            Row.of(name, *(numbers.count(getattr(split, field)) for split in splits.values()), style=style)
            for name, field, style in (
                ("Dropped for a missing value", "dropped", ""),
                ("Cases counted", "rows", "total"),
                (f"{upper_first(words.positive)}s", "positives", ""),
                (f"{upper_first(words.negative)}s", "negatives", ""),
                ("Distinct scores", "distinct_scores", ""),
                ("Cases in a tie", "tied_rows", ""),
            )
        ),
        Row.of(
            "Largest tie", *(numbers.count(s.largest_tie) if s.tied_rows else "none" for s in splits.values())
        ),
    ]
    count_column = f.settings.data.count
    note = f"Each record stands for as many cases as {quoted(count_column)} says." if count_column else ""
    return Section(
        "scope",
        "Scope and data",
        _finding(subject),
        {
            "details": _details(subject),
            "counts": Table("l48 r26 r26" if len(splits) == 2 else "l60 r40", ["", *splits], rows, note),
            "tie_rule": _tie_rule(subject),
            "notes": [user(note) for note in f.provenance.notes],
        },
    )


def _finding(subject: Subject) -> str:
    f = subject.findings
    judged = counted(f.counts.rows, "test case" if f.basis.test_rows else "case")
    chosen = counted(f.choice.counts.rows, "validation case")
    use = {
        "validation": f"The policy was chosen on {chosen} and judged on {judged}",
        "same-rows": f"The policy was chosen and measured on the same {judged}",
    }.get(f.basis.origin, f"The policy was given, and measured on {judged}")
    if f.policy is None:
        use = f"No policy was found; this report describes {judged}"
    share = f"{f.counts.positives:,} ({numbers.percent(f.counts.prevalence)})"
    if subject.words.selective:
        return f"{use}, of which the model gets {share} right."
    return f"{use}, of which {share} {'is' if f.counts.positives == 1 else 'are'} positive."


def _details(subject: Subject) -> list[tuple[str, str]]:
    f = subject.findings
    model, data = f.model, f.settings.data
    stated = {
        "Owner": model.owner,
        "Intended use": model.intended_use,
        "One row is": model.unit,
        "Period": model.period,
    }
    details = [(name, user(text) if text else "not stated") for name, text in stated.items()]
    meaning, score = "positive", quoted(data.score)
    if f.labels.positive is not None:
        negatives = listed([quoted(value) for value in f.labels.negatives]) or "none seen"
        details += [
            ("Positive class", f"{quoted(f.labels.positive, 200)} in {quoted(data.label)}"),
            ("Negative", negatives),
        ]
    else:
        meaning, answer = "right", quoted(data.prediction or "")
        if data.probabilities:
            score, answer = "the top class’s probability", f"the top of {len(data.probabilities):,} classes"
        right = f"{quoted(data.correct)} says so" if data.correct else f"{answer} equals {quoted(data.label)}"
        details.append(("Right when", right))
    scale = ", declared a probability" if data.scale == "probability" else ""
    details.append(("Score", f"{score}{scale}; {data.direction} means likelier {meaning}"))
    return details + ([("Data", "synthetic")] if data.synthetic else [])


def _tie_rule(subject: Subject) -> str:
    data, words = subject.findings.settings.data, subject.words
    preference = {
        "threshold": "flags fewest",
        "band": "reviews fewest, and then flags fewest",
        "selective": "abstains least",
    }[words.kind]
    rule = (
        f"A case is {words.flagged} when score {operator(data.direction)} threshold, so equal scores always "
        f"move together. Every distinct score is a candidate threshold, and so is “{words.flag} nothing”. "
        f"Among candidates of equal cost, the policy is the one that {preference}."
    )
    if data.resolution:
        rule += (
            f" Scores were first moved {'down' if data.direction == 'higher' else 'up'} to a grid of "
            f"{numbers.exact(data.resolution)}; counts at the grid’s thresholds are exact."
        )
    return rule
