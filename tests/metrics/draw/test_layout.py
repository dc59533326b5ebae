import numpy as np

from signoff.metrics.core.policy import Policy
from signoff.metrics.draw.layout import Layout, edges_of


def test_a_row_s_stratum_has_the_actions_that_both_models_take_on_it():
    rng, own, old = (
        np.random.default_rng(0),
        Policy("band", "higher", 0.7, 0.3),
        Policy("band", "higher", 0.6, 0.4),
    )
    scores, baseline = rng.integers(11, size=(2, 300)) / 10
    layout = Layout(policy=own, baseline=old, edges=edges_of([own], [0.5, 0.9]), hints=2)
    found = np.array(layout.actions())[layout.strata(scores, rng.integers(2, size=300), baseline)]
    assert found[:, 0].tolist() == [0 if each >= 0.7 else 1 if each >= 0.3 else 2 for each in scores]
    assert found[:, 1].tolist() == [0 if each >= 0.6 else 1 if each >= 0.4 else 2 for each in baseline]
