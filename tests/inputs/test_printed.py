"""Amounts and counts as spreadsheets print them."""

import polars as pl
import pytest
from support.reading import read, refusal, saved

from signoff.inputs.formats import text_file


def with_amounts(cells):
    return pl.DataFrame({"score": range(len(cells)), "label": 1, "x": cells})


def amounts(given, **settings):
    cases = read(given, amount="x", **settings).first.cases
    return [float(units * cases.scale.amount_unit) for units in cases.amounts.tolist()]


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$1,793.96", "$603.00", "$ -"], [1793.96, 603, 0]),
        (["1.793,96 €", "603,00\xa0€", "12,- €"], [1793.96, 603, 12]),
        (["EUR 1 793,96", "EUR 603"], [1793.96, 603]),
        (["CHF 1'793.96", "603.–"], [1793.96, 603]),
        (["R$ 1.793,96", "R$ 1.794"], [1793.96, 1794]),
        (["₹1,23,456.50", "₹603"], [123456.5, 603]),
        (["1\u202f794", "603"], [1794, 603]),
        (["$1,794", "$603"], [1794, 603]),
        (["1.794 €", "603 €"], [1794, 603]),
        (["1.794", "603", "1.234.567"], [1794, 603, 1234567]),
        (["1,794", "603", "1,234,567"], [1794, 603, 1234567]),
        (["1,794", "12.5", "1,000.25"], [1794, 12.5, 1000.25]),
        (["1.794", "603", "0.125"], [1.794, 603, 0.125]),
        (["1,794", "603", "12,5"], [1.794, 603, 12.5]),
        (["$1.794", "$2", "$0.5"], [1.794, 2, 0.5]),
    ],
)
def test_printed_amounts_are_read(tmp_path, separator, cells, expected):
    path = saved(tmp_path, with_amounts(cells).write_csv(separator=separator))
    assert amounts(path) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["603", "1.794"], "'.' may mark decimals or thousands: line 3"),
        (["603", "1.790", "2.000"], "'.' may mark decimals or thousands: line 3"),
        (["603", "1,794"], "',' may mark decimals or thousands: line 3"),
        (["$1.794", "$2.500"], "may mark decimals or thousands: line 2"),
        (["$12", "€13"], "mixes currencies, having '$' but also: line 3"),
        (["1,793.96", "1.793,96"], "mixes decimal marks"),
        (["12.5", "1,794"], "mixes decimal marks"),
        (["$12.00", "($3.00)"], "amount from 0: line 3"),
        (["$12.00", "-$3.00"], "amount from 0: line 3"),
        (["1,793.96", "17,93.96"], "is not a number: line 3"),
        (["12", "1 2"], "is not a number: line 3"),
    ],
)
def test_doubtful_amounts_are_refused(tmp_path, cells, words):
    assert words in refusal(saved(tmp_path, with_amounts(cells).write_csv()), amount="x")


@pytest.mark.parametrize(("last", "meant"), [("1.234.567", 1794), ("0.5", 1.794)])
def test_the_last_row_settles_the_first(tmp_path, monkeypatch, last, meant):
    monkeypatch.setattr(text_file, "BLOCK_SIZE", 256)
    path = saved(tmp_path, with_amounts(["1.794"] * 300 + [last]).write_csv())
    assert amounts(path)[:300] == pytest.approx([meant] * 300)


def test_a_typed_number_is_never_in_doubt(tmp_path):
    frame = with_amounts([603.0, 1.794])
    for given in (frame, saved(tmp_path, frame.write_ndjson()), saved(tmp_path, frame.write_json(), "b")):
        assert amounts(given) == pytest.approx([603, 1.794])


def test_counts_with_thousands_are_read(tmp_path):
    path = saved(tmp_path, with_amounts(["1,794", "1,000,000"]).write_csv())
    assert read(path, count="x").first.size == 1_001_794


@pytest.mark.parametrize("late", ["1.794", "2.000"])
def test_a_point_far_below_whole_amounts_is_in_doubt(tmp_path, late):
    path = saved(tmp_path, with_amounts(["603"] * 300 + [late]).write_csv())
    assert "decimals or thousands: line 302" in refusal(path, amount="x")
