from threading import Event

import pytest

from signoff.inputs.formats.ahead import ahead


def test_an_error_comes_after_the_items_before_it():
    def items():
        yield from (1, 2)
        raise KeyError("third")

    reading = ahead(items())
    assert [next(reading), next(reading)] == [1, 2]
    with pytest.raises(KeyError, match="third"):
        next(reading)


def test_giving_up_waits_for_no_read_and_still_closes_the_source():
    may_go_on, closed = Event(), Event()

    def items():
        try:
            yield 1
            yield may_go_on.wait(60)
        finally:
            closed.set()

    reading = ahead(items())
    next(reading)
    reading.close()
    assert not closed.is_set()
    may_go_on.set()
    assert closed.wait(60)
