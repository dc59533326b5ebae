"""How much stricter a test becomes after tries that did not pass. docs/methods.md has the proof."""


def stricter_after(not_passed: int, looks: int = 1, as_planned: bool = True) -> float:
    """Return by how many times the next try's error level is below the usual one, which is δ / `looks`.

    After j tries that did not pass, the level is δ / (2j(j + 1)), and never above the usual one. Planned
    looks share δ, if the earlier tries were judged under the same plan.

    >>> [stricter_after(j) for j in range(4)], [stricter_after(j, looks=2) for j in range(4)]
    ([1.0, 4.0, 12.0, 24.0], [1.0, 1.0, 6.0, 12.0])
    """
    if as_planned and not_passed < looks:
        return 1.0
    return max(2 * not_passed * (not_passed + 1) / looks, 1.0)
