"""Closing a client, whatever state its connection is in."""
import pytest

from support import build

CLOSER = "tests/faults/closer"


def test_a_close_ends_the_session_on_the_server(relay, new_actor, path):
    actor = new_actor(relay.hosts)
    actor.ok("acquire", path, -1)
    assert actor.process.finish() == 0
    assert relay.ops()[-1] == "close"


@pytest.mark.parametrize("fault", ["silence", "refuse"])
def test_a_close_returns_without_a_server(relay, new_actor, path, fault):
    actor = new_actor(relay.hosts)
    actor.ok("set", path, -1, "x")
    getattr(relay, fault)()
    assert actor.process.finish(timeout=15) == 0  # ZooKeeper's client would wait 20 s


def test_a_close_returns_when_the_address_is_gone(relay, new_actor, tmp_path, path):
    actor = new_actor(relay.hosts, env={"ZKR_TEST_DNS": str(tmp_path / "dns")})
    actor.ok("set", path, -1, "x")
    (tmp_path / "dns").write_text("gone")
    relay.refuse()
    actor.event("disconnected")
    assert actor.process.finish() == 0


def test_a_close_as_the_connection_breaks_leaves_nothing(new_server, procs):
    """Memory is judged in the build with a leak checker."""
    server = new_server(forceSync="no").start()
    assert procs.output(build.program(CLOSER), server.hosts, 1000, "breaking") == "0\n"


def test_a_close_at_the_debug_level_reads_no_freed_handle(relay, procs):
    assert procs.output(build.program(CLOSER), relay.hosts, 1, "debug",
                        env={"MALLOC_PERTURB_": "165"}) == "0\n"
    assert relay.ops()[-1] == "close"
