"""The log that ticker.c jobs write."""
from collections import namedtuple

from . import build
from .waiting import until

Tick = namedtuple("Tick", "name fence pid time what")


class Ticks:
    def __init__(self, folder):
        self.file = folder / "ticks"
        self.file.touch()

    def job(self, name, *mode):
        return [build.program("tests/support/ticker"), str(self.file), name, *map(str, mode)]

    def shell(self, name, *mode):
        return " ".join(self.job(name, *mode))

    def of(self, prefix=""):
        rows = (line.split() for line in self.file.read_text().splitlines(True)
                if line.startswith(prefix) and line.endswith("\n"))
        return [Tick(name, int(fence), int(pid), float(time), what)
                for name, fence, pid, time, what in rows]

    def first(self, prefix):
        return until(lambda: self.of(prefix), "the job %s to run" % prefix)[0]

    def signals(self, prefix):
        return [tick.what for tick in self.of(prefix) if tick.what != "tick"]

    def gap(self, before, after):
        """From one job's last line to the next one's first; negative is an overlap."""
        return self.first(after).time - max(tick.time for tick in self.of(before))
