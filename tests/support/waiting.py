"""Waiting on conditions."""
import time

PATIENCE = 30


def now():
    """Seconds on the clock that the lease, the actors and the tickers use."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def until(condition, what="the condition", timeout=PATIENCE):
    """Returns the condition's first true value."""
    give_up = now() + timeout
    while True:
        value = condition()
        if value:
            return value
        assert now() < give_up, "waited %g s for %s" % (timeout, what)
        time.sleep(0.01)


def stays(condition, seconds, what="the condition"):
    """For faults and guarantees that are stated as a length of time."""
    end = now() + seconds
    while now() < end:
        assert condition(), "%s did not last" % what
        time.sleep(0.02)
