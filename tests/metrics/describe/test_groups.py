from collections import Counter

import numpy as np
import pytest
from support.oracles import binormal

from signoff.metrics.core.cases import Cases, Categories
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.groups import assess_groups, confusions
from signoff.metrics.designs.outcome import Assessor


@pytest.mark.parametrize("codes", [(0, 2, 3), (1, 256, 300), (3, 65_536, 65_540)])
@pytest.mark.parametrize("direction", ["higher", "lower"])
def test_each_group_is_assessed_as_if_alone(codes, direction):
    rng = np.random.default_rng(0)
    columns = *binormal(rng, 90, 1), rng.integers(1, 4, 90), rng.integers(60, size=90).astype(np.int32)
    column = Categories(
        rng.choice(codes, 90).astype(np.int32), tuple(f"{i:05}" for i in range(codes[-1] + 2))
    )
    assessor = Assessor(Policy("threshold", direction, 0.5), Prices.of("threshold", 1, 4), 0.05, 0.05)
    expected = {}
    for code in codes:
        part = Cases(*(values[column.codes == code] for values in columns))
        table = CountTable.of(part.scores, part.positive, part.counts, direction)
        expected[f"{code:05}"] = assessor.assess(part, table)
    assert assess_groups(Cases(*columns), column, assessor, direction) == expected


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
