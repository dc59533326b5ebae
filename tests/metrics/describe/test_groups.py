from collections import Counter
from dataclasses import fields
from fractions import Fraction

import numpy as np
import pytest
from support.oracles import binormal

from signoff.metrics.core.cases import Cases, Categories
from signoff.metrics.core.policy import Policy
from signoff.metrics.core.scale import Scale
from signoff.metrics.describe.averages import averages
from signoff.metrics.describe.groups import by_answer, confusions, divide
from signoff.metrics.describe.picture import picture


@pytest.mark.parametrize("codes", [(0, 2, 3), (1, 256, 300), (3, 65_536, 65_540)])
def test_each_group_gets_its_own_cases(codes):
    rng = np.random.default_rng(0)
    columns = *binormal(rng, 90, 1), rng.integers(1, 4, 90), rng.integers(60, size=90).astype(np.int32)
    column = Categories(
        rng.choice(codes, 90).astype(np.int32), tuple(f"{i:05}" for i in range(codes[-1] + 2))
    )
    parts = dict(divide(Cases(*columns), column))
    assert list(parts) == [f"{code:05}" for code in codes]
    for code, part in zip(codes, parts.values(), strict=True):
        found = part.scores, part.positive, part.counts, part.clusters
        assert [values.tolist() for values in found] == [
            values[column.codes == code].tolist() for values in columns
        ]


def test_taking_entries_leaves_no_column_behind():
    column, names = np.arange(5), tuple("abcde")
    coded = Categories(column, names)
    filled = {
        field.name: coded if field.name in ("truth", "predicted") else column
        for field in fields(Cases)
        if field.name != "scale"
    }
    taken = vars(Cases(**filled | {"groups": {"g": coded}, "scale": "kept"}).take(np.array([3, 1])))
    assert taken.pop("scale") == "kept"
    columns = [*taken.pop("groups").values(), *taken.values()]
    assert [getattr(each, "codes", each).tolist() for each in columns] == [[3, 1]] * len(filled)


@pytest.mark.parametrize("counted", [False, True])
def test_the_commonest_confusions_among_the_answered(counted):
    rng, names = np.random.default_rng(0), tuple("abcdef")
    truth, predicted = rng.integers(6, size=(2, 300)).astype(np.int32)
    scores, counts = rng.random(300), rng.integers(1, 4, 300) if counted else None
    cases = Cases(
        scores,
        truth == predicted,
        counts,
        truth=Categories(truth, names),
        predicted=Categories(predicted, names),
    )
    tally = Counter()
    for i in np.flatnonzero((scores >= 0.5) & (truth != predicted)):
        tally[names[truth[i]], names[predicted[i]]] += counts[i] if counted else 1
    found = confusions(cases, Policy("selective", "higher", 0.5))
    expected = sorted(tally.items(), key=lambda item: (-item[1], item[0]))[:10]
    assert [((c.truth, c.predicted), c.count) for c in found] == expected
    assert confusions(cases, Policy("selective", "higher", None)) == ()


@pytest.mark.parametrize("is_tallied", [False, True])
def test_merging_like_answers_changes_no_figure_of_the_classes(is_tallied):
    rng = np.random.default_rng(1)
    truth, predicted = (
        Categories(rng.integers(4, size=900).astype(np.int32), tuple("abcd")) for _ in range(2)
    )
    right, counts = truth.codes == predicted.codes, rng.integers(1, 4, 900) if is_tallied else None
    cases = Cases(
        rng.random(900),
        right,
        counts,
        truth=truth,
        predicted=predicted,
        amounts=(truth.codes + 5 * predicted.codes.astype(np.int64)) * ~right,
        scale=Scale(total=900, amount_unit=Fraction(1)),
    )
    policy = Policy("selective", "higher", 0.3)
    merged = by_answer(cases, policy)
    assert len(merged.scores) == 32
    assert confusions(merged, policy, priced=True) == confusions(cases, policy, priced=True)
    assert averages(merged, policy) == averages(cases, policy)
    assert picture(merged, policy) == picture(cases, policy)
