"""Small helpers for text that both the readers and the report need."""

import re


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts part 10 after part 9."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split("([0-9]+)", name))], name
