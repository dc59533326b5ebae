"""Users' values, made safe and short for a message."""

from collections.abc import Collection, Sequence

SHOWN = 5  # how many bad lines or values a message lists
NO_ROWS = "there are no rows. It needs one for each case."
FILL_OR_DROP = 'Fill it in, or set missing = "drop" in [data] to count each such row as the worst case.'


def shown(value: object, width: int = 40) -> str:
    text = str(value)
    return repr(text[:width] + "…" if len(text) > width else text)


def printable(text: object) -> str:
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(text))


def reason(error: BaseException) -> str:
    """Return what a library said, in one short line."""
    return printable(str(error).strip().partition("\n")[0][:120].rstrip("."))


def joined(first: Sequence[str], total: int) -> str:
    return ", ".join(first) + (f" and {total - len(first):,} more" if total > len(first) else "")


def listed(values: Collection[object], most: int = SHOWN) -> str:
    return joined([shown(value) for value, _ in zip(values, range(most), strict=False)], len(values))


def name_the_part(example: str) -> str:
    """Return the remedy for a column that has several values in a row."""
    return f"Name the part that is meant, in the form {shown(example)}."
