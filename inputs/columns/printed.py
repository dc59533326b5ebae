"""Numbers as they are printed: with a currency, and with marks between the thousands."""

import polars as pl

OTHER_MARK = {".": ",", ",": "."}
# A sign such as € or R$, or a code such as EUR. A code in lower case could be a word, such as "nan".
_CURRENCY = r"[A-Z]{0,3}\p{Sc}|[A-Z]{3}|(?i:kr|fr)\.?|zł|Kč|Ft|Rs\.?|円|元"
_SIGN_FIRST = rf"^(?<sign>[+-]?)(?<currency>{_CURRENCY})\s*(?<number>[+-]?[0-9.,].*|-)$"
_SIGN_LAST = rf"^(?<number>.*[0-9-])\s*(?<currency>{_CURRENCY})$"
_SPACE = r"[\s'’]"
_SPACED = rf"^[+-]?[1-9][0-9]{{0,2}}({_SPACE}[0-9]{{3}})+([.,][0-9]+)?$"


def without_currency(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return each amount without its currency, and that currency, which is null if there is none.

    >>> [part.to_list() for part in without_currency(pl.Series(["$1,793.96", "12,- €", "$ -", "(3)"]))]
    [['1,793.96', '12', '0', '-3'], ['$', '€', '$', None]]
    """
    signed = texts.str.replace(r"^\((.+)\)$", "-$1")  # as accountants write a negative amount
    first, last = (signed.str.extract_groups(shape).struct.unnest() for shape in (_SIGN_FIRST, _SIGN_LAST))
    number = (first["sign"] + first["number"]).fill_null(last["number"])
    # A spreadsheet's accounting format prints 0 as a dash, and "12,-" has no cents.
    number = number.replace("-", "0").fill_null(signed).str.replace(r"([0-9])[.,][-–]+$", "$1")
    return number, first["currency"].fill_null(last["currency"])


def without_spaces(texts: pl.Series) -> pl.Series:
    """Remove the spaces or apostrophes between thousands, which can mean nothing else."""
    spaced = texts.str.contains(_SPACED).fill_null(False)
    return texts.str.replace_all(_SPACE, "").zip_with(spaced, texts) if spaced.any() else texts


def could_be_either(texts: pl.Series, mark: str) -> pl.Series:
    """Find values such as 1.794, whose one mark may come before decimals or after thousands."""
    return texts.str.contains(rf"^[+-]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}$").fill_null(False)


def is_grouped(texts: pl.Series, mark: str) -> pl.Series:
    """Find values in which the mark could divide the thousands, or the lakhs as in India."""
    groups = rf"[1-9][0-9]{{0,2}}([{mark}][0-9]{{3}})+|[1-9][0-9]?([{mark}][0-9]{{2}})+[{mark}][0-9]{{3}}"
    return texts.str.contains(rf"^[+-]?({groups})([{OTHER_MARK[mark]}][0-9]+)?$").fill_null(False)


def has_decimals(texts: pl.Series, mark: str) -> pl.Series:
    """Find values such as 0.794 and 12.5, whose one mark can only come before decimals."""
    shape = rf"^[+-]?([0-9]+[{mark}][0-9]*|[{mark}][0-9]+)([eE][+-]?[0-9]+)?$"
    return texts.str.contains(shape).fill_null(False) & ~could_be_either(texts, mark)
