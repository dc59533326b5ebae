"""Format 1, as 0.1.0 wrote it. Frozen: its records load, verify and recompute by the rules kept here.

It works on the stored JSON, and borrows from `metrics` only arithmetic that has one right answer.
tests/stored/format-1 holds it to that.
"""

from signoff.report.record.format1.checks import from_counts, needs_data, never_checked
from signoff.report.record.format1.files import digest, policy, policy_differences
from signoff.report.record.format1.rows import from_data
from signoff.report.record.format1.upgrade import findings

__all__ = [
    "digest",
    "findings",
    "from_counts",
    "from_data",
    "needs_data",
    "never_checked",
    "policy",
    "policy_differences",
]
