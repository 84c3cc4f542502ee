"""Finding the processes of a running `zkr lock`."""
from pathlib import Path

from .process import descendants
from .waiting import until


def guard_of(wrapper):
    def named():
        return [pid for pid in descendants(wrapper.pid)
                if Path("/proc/%d/comm" % pid).read_text() == "job-guard\n"]
    return until(named, "the guard")[0]
