"""How late entries start when many are due at once."""
import statistics

import pytest

from support.schedules import Fleet, instant, stop
from support.waiting import until

pytestmark = pytest.mark.bench


@pytest.mark.parametrize("count", [1, 100, 1000])
def test_lateness(procs, zk, path, count):
    fleet = Fleet(procs, zk, path)
    fleet.write(*(r"@every 20s echo $ZKR_SCHEDULED $(date +\%%s.\%%N) >>started # %d" % number
                  for number in range(count)))
    scheduler = fleet.scheduler()
    until(lambda: len(fleet.lines()) >= 2 * count, "two rounds", 120)
    stop(scheduler)
    late = [float(at) - instant(due) for due, at in map(str.split, fleet.lines()[-count:])]
    print("\n%d entries: median %.3f s late, the last %.3f s" % (
        count, statistics.median(late), max(late)))
    assert min(late) >= 0
