from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from signoff.metrics.core.measures import Limit
from signoff.report.render import numbers
from signoff.report.text import folder_name, visible

seeded = settings(derandomize=True, max_examples=300, deadline=None, database=None)


def read(printed):
    number = Decimal(printed.removesuffix("%").replace(",", "").replace("−", "-"))
    return float(number / 100 if printed.endswith("%") else number)


@seeded
@given(st.floats(1e-15, 1, exclude_max=True))
def test_bounds_round_outward_and_never_to_a_false_0_or_100(share):
    for show in (numbers.percent, numbers.area):
        lower, nearest, upper = (read(show(share, way)) for way in ("lower", "nearest", "upper"))
        assert 0 < lower <= share <= upper < 1
        assert nearest in (lower, upper)


@seeded
@given(st.integers(1, 9999), st.floats(-1e-4, 1e-4), st.sampled_from(["min", "max"]))
def test_a_printed_number_falls_on_the_same_side_of_its_limit(limit, offset, side):
    gate, value = Limit("risk", side, limit / 10_000), limit / 10_000 + offset
    for show in (numbers.percent, numbers.amount):
        for way in ("nearest", "lower", "upper"):
            assert gate.met_by(read(show(value, way, gate))) == gate.met_by(value)


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        (numbers.percent(0.0), "0%"),
        (numbers.percent(1.0), "100%"),
        (numbers.percent(None), "undefined"),
        (numbers.percent(0.04861, "upper"), "4.87%"),
        (numbers.amount(-1234.5678), "−1,235"),
        (numbers.amount(-0.0), "0"),
        (numbers.exact(9e9), "9,000,000,000"),
        (numbers.exact(306.9), "306.9"),
        (numbers.exact_percent(0.999), "99.9%"),
        (numbers.threshold(0.1 + 0.2), "0.30000000000000004"),
    ],
)
def test_examples(printed, expected):
    assert printed == expected


@seeded
@given(st.text(min_size=1, max_size=120), st.text(min_size=1, max_size=120))
def test_folder_names_are_single_safe_components_and_stay_apart(first, second):
    name = folder_name(first)
    assert not set(name) & set("/\\\0") and not name.startswith(".") and len(name.encode()) <= 240
    assert (name == folder_name(second)) == (first == second)


def test_control_and_reordering_characters_are_spelt_out_and_joiners_kept():
    assert visible("a\x00\u202eb\nc\u200d") == "a[U+0000][U+202E]b c\u200d"


def test_amounts_round_outward_on_both_sides_of_zero():
    printed = [numbers.amount(value, way) for value in (1.234, -1.234) for way in ("lower", "upper")]
    assert printed == ["1.23", "1.24", "−1.24", "−1.23"]
