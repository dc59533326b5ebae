from support.oracles import estimator

from signoff.metrics.bounds.sample import CountedSample
from signoff.metrics.core.costs import Prices
from signoff.metrics.screens.drift import shifts


def moved(kind, then, now):
    prices = Prices.of(kind)
    found = shifts(CountedSample(then), CountedSample(now), estimator(prices))
    return {shift.measure for shift in found if shift.moved}


def test_only_what_moved_beyond_its_bounds_is_marked():
    then, rarer = (900, 100, 0, 0, 100, 900), (90, 190, 0, 0, 10, 1710)
    assert moved("threshold", then, rarer) == moved("threshold", rarer, then) == {"prevalence", "flag_rate"}
    assert moved("threshold", then, (890, 110, 0, 0, 110, 890)) == set()
    assert moved("band", then, (0, 100, 0, 0, 0, 900)) == {"prevalence"}
    selective = moved("selective", (800, 10, 100, 90, 0, 0), (740, 70, 160, 30, 0, 0))
    assert selective == {"answered_if_right", "answered_if_wrong", "risk", "cost"}
