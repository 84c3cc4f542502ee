import pytest

from support.curator import Curator
from support.process import Processes


@pytest.fixture(scope="session")
def curator(zk, tmp_path_factory):
    procs = Processes(tmp_path_factory.mktemp("curator"))
    yield Curator(procs, zk.hosts)
    procs.close()


@pytest.fixture
def ours(zk, new_actor):
    return new_actor(zk.hosts)
