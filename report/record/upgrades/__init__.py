"""Brings the result.json of an earlier release up to today's format, from JSON to JSON.

No figure or verdict changes, and nothing is worked out again. The stored files stay as they are.
"""

from collections.abc import Mapping
from copy import deepcopy

from signoff.report.record import digests
from signoff.report.record.canonical import Fields
from signoff.report.record.upgrades import format1, format2


def is_intact(stored: Fields) -> bool:
    """Say whether a result.json matches the digest that its own format gives it."""
    if stored["format"] == 1:
        return format1.is_intact(stored)
    if stored["format"] == 2:
        return format2.is_intact(stored)
    return bool(stored["digest"] == digests.of_result(stored))


def upgraded(stored: Fields, files: Mapping[str, bytes]) -> Fields:
    """Return a result.json in today's format. `files` are those that were stored beside it."""
    fields = stored
    if fields["format"] == 1:
        fields = format1.upgraded(deepcopy(fields))
    if fields["format"] == 2:
        fields = format2.upgraded(deepcopy(fields), files)
    return fields


def lacks_joint_clusters(stored: Fields) -> bool:
    """Say whether this record's release left out the clusters of the table shared with the baseline."""
    return stored["format"] == 1 and stored["settings"]["data"]["cluster"] is not None


def dropped_every_gap(stored: Fields) -> bool:
    """Say whether this record's release also dropped the rows that lack an id or the baseline's score."""
    return bool(stored["format"] == 1)


def counts_beside(stored: Fields) -> list[str]:
    """Name the files in which this record's release kept counts that result.json holds today."""
    return format2.tallies_files(stored) if stored["format"] == 2 else []
