import pytest

from support.push import PushFleet


@pytest.fixture
def fleet(zk, procs, path):
    made = PushFleet(zk, procs, path)
    yield made
    assert made.mock.violations == []
