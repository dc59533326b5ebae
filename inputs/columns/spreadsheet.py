"""Ids as they must be written for a spreadsheet to leave them alone."""

import polars as pl

_MONTH = "jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz]"
_SAFE_NUMBER = r"^(0|[1-9][0-9]{0,10})$"  # a longer one is shown, and so saved, as 1.23457E+11
_AT_RISK = "|".join(
    [
        r"^[^\p{L}0-9]",  # a formula, a sign or a currency
        rf"^[0-9]([0-9\s.,:/+%$€£()etz-]|[ap]m?|({_MONTH})[a-z]*)*$",  # a number, a date or a time
        rf"^({_MONTH})[a-z]*[\s.,/-]*[0-9][0-9\s.,:/-]*$",
        r"^(true|false|wahr|falsch|vrai|faux)$",
    ]
)


def as_in_sheet(keys: pl.Series) -> pl.Series:
    """Mark ids as text with an apostrophe. A spreadsheet may drop it, but keeps the rest.

    >>> as_in_sheet(pl.Series(["12", "007", "=A1", "MAR1", "3-4", "a17"])).to_list()
    ['12', "'007", "'=A1", "'MAR1", "'3-4", 'a17']
    """
    at_risk = keys.str.contains(f"(?i){_AT_RISK}") & ~keys.str.contains(_SAFE_NUMBER)
    return ("'" + keys).zip_with(at_risk, keys)
