import math

import pytest

from signoff.metrics.bounds.roots import falling_root


@pytest.mark.parametrize("guess", [-5, 0, 1e-9, math.log(2), 0.9, 1, math.nan])
@pytest.mark.parametrize("slope", [-1e-9, -0.5, -1e9])
def test_the_root_does_not_depend_on_the_guess(guess, slope):
    def falling(at):
        assert 0 <= at <= 1
        return math.exp(-at) - 0.5

    assert falling_root(falling, 0, 1, guess=guess, slope=slope) == pytest.approx(math.log(2), abs=1e-11)


@pytest.mark.parametrize(("root", "expected"), [(-1, 0), (0, 0), (1, 1), (2, 1)])
def test_a_root_at_or_beyond_an_end_gives_that_end(root, expected):
    assert falling_root(lambda at: root - at, 0, 1, guess=0.5, slope=-1) == expected


def test_a_jump_to_minus_infinity_is_found():
    found = falling_root(lambda at: 1 if at < 0.3 else -math.inf, 0, 1, guess=0.9, slope=-1)
    assert found == pytest.approx(0.3, abs=1e-14)


@pytest.mark.parametrize("at_zero", [1, -1])
def test_a_jump_at_zero_is_found(at_zero):
    def falling(at):
        return -math.copysign(1, at) if at else at_zero

    assert falling_root(falling, -1, 1, guess=0.3, slope=-1) == pytest.approx(0, abs=1e-90)
