"""The CPU time of a cached read, beside that of a read from ZooKeeper."""
import statistics

import pytest

from support import build


@pytest.mark.bench
def test_cached_read(zkr):
    rounds = zkr.output(build.program("tests/bench/cached_read"), timeout=300).splitlines()
    cache, token, znode = (statistics.median(map(float, column))
                           for column in zip(*(line.split() for line in rounds)))
    print("\nCPU for one read of 512 bytes, median of %d rounds" % len(rounds))
    for name, cost in ("cache hit", cache), ("zkr_token_get", token), ("zkr_get", znode):
        print("  %-14s %8.0f ns  1/%.0f of zkr_get" % (name, cost, znode / cost))
    assert max(cache, token) < znode / 10
