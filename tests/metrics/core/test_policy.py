from support.oracles import AWKWARD_SCORES, CELL_NAMES, EIGHT, KINDS, generators, pick, random_rows

from signoff.metrics.core.policy import Policy


def test_fixed_policies_treat_rows_and_tables_alike():
    for rng in generators(400):
        rows, kind = random_rows(rng), pick(rng, KINDS)
        high, low = sorted((pick(rng, AWKWARD_SCORES) for _ in range(2)), reverse=rows.direction == "higher")
        policy = Policy(kind, rows.direction, pick(rng, (high, high, None)), low if kind == "band" else None)
        assert policy.counts(rows.table) == rows.cells(policy)
        assert [CELL_NAMES[cell] for cell in policy.cells(rows.cases)] == [
            rows.cell(policy, score, positive) for score, positive, _ in rows.entries
        ]


def test_a_band_given_one_threshold_reviews_nothing():
    policy = Policy("band", "higher", 0.6)
    assert policy.abstain_from == 0.6
    assert policy.counts(EIGHT.table) == (3, 1, 0, 0, 1, 3)
