"""The job is dead before the next one starts."""
import os
import signal

import pytest

from support.jobs import guard_of
from support.process import alive, freeze
from support.waiting import until

T = 4
COMMANDS = ["lock", "elect"]


def start_tree(zkr, ticks, command, hosts, path, *options):
    """A pipeline, a grandchild that ignores TERM, and one in a session of its own."""
    script = "(%s &) ; setsid %s & %s | cat" % (
        ticks.shell("a-orphan", "stubborn"), ticks.shell("a-setsid", "stubborn"),
        ticks.shell("a-pipe"))
    wrapper = zkr.start("zkr", command, "-z", hosts, "--session-timeout", T, *options, path,
                        "sh", "-c", script)
    return wrapper, [ticks.first(name).pid for name in ("a-orphan", "a-setsid", "a-pipe")]


def queue_next(zk, zkr, ticks, command, path):
    zkr.start("zkr", command, path, *ticks.job("b"))
    zk.await_children(path, 2)


def assert_gone_before_next(ticks, pids):
    ticks.first("b")
    assert not any(alive(pid) for pid in pids) and ticks.gap("a", "b") > 0


@pytest.mark.parametrize("command", COMMANDS)
def test_a_cut_off_job_gets_term_and_kill_in_time(zk, zkr, relay, ticks, path, command):
    wrapper, pids = start_tree(zkr, ticks, command, relay.hosts, path, "--kill-after", "1h")
    queue_next(zk, zkr, ticks, command, path)
    relay.silence()
    assert_gone_before_next(ticks, pids)
    assert ticks.signals("a") == ["TERM"] * 3
    if command == "lock":
        assert wrapper.finish() == 79
    else:
        relay.heal()
        zk.await_children(path, 2)


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("blow", ["KILL", "STOP", "group KILL", "group STOP"])
def test_the_job_does_not_outlive_a_killed_or_stopped_wrapper(zk, zkr, ticks, path, command, blow):
    wrapper, pids = start_tree(zkr, ticks, command, zk.hosts, path)
    queue_next(zk, zkr, ticks, command, path)
    (os.killpg if "group" in blow else os.kill)(wrapper.pid, getattr(signal, "SIG" + blow[-4:]))
    assert_gone_before_next(ticks, pids)
    assert ticks.signals("a") == ["TERM"] * 3
    if command == "lock" and "STOP" in blow:
        wrapper.send_signal(signal.SIGCONT)
        assert wrapper.finish() == 79


def test_the_wrapper_covers_the_death_of_the_guard(zk, zkr, ticks, path):
    wrapper, pids = start_tree(zkr, ticks, "lock", zk.hosts, path)
    queue_next(zk, zkr, ticks, "lock", path)
    os.kill(guard_of(wrapper), signal.SIGKILL)
    assert_gone_before_next(ticks, pids)
    assert wrapper.finish() == 71 and "job-guard" in wrapper.errors()


def test_the_wrapper_covers_a_stopped_guard(zk, zkr, relay, ticks, path):
    wrapper, pids = start_tree(zkr, ticks, "lock", relay.hosts, path)
    queue_next(zk, zkr, ticks, "lock", path)
    freeze(guard_of(wrapper))
    relay.silence()
    assert_gone_before_next(ticks, pids)
    assert wrapper.finish() == 79


def test_a_child_that_the_wrapper_inherited_is_not_the_jobs(zkr, ticks, path):
    wrapper = zkr.start("sh", "-c", "%s & exec zkr lock --kill-after 0.1 %s %s" % (
        ticks.shell("bystander"), path, ticks.shell("a")))
    bystander = ticks.first("bystander").pid
    ticks.first("a")
    os.kill(guard_of(wrapper), signal.SIGKILL)
    assert wrapper.finish() == 71 and alive(bystander)
    os.kill(bystander, signal.SIGKILL)


def test_the_granted_timeout_counts_not_the_one_asked_for(new_server, new_relay, procs, ticks):
    server = new_server(maxSessionTimeout=T * 1000).start()
    relay = new_relay(server)
    procs.env["ZKR_HOSTS"] = server.hosts
    _, pids = start_tree(procs, ticks, "lock", relay.hosts, "/a", "--session-timeout", "10m")
    queue_next(server, procs, ticks, "lock", "/a")
    relay.silence()
    assert_gone_before_next(ticks, pids)
    assert ticks.signals("a") == ["TERM"] * 3


def test_a_job_that_exits_0_on_our_term_still_gives_lost(zk, zkr, ticks, path):
    wrapper = zkr.start("zkr", "lock", path, *ticks.job("a"))
    ticks.first("a")
    zk.kazoo.delete(path + "/" + zk.children(path)[0])
    assert wrapper.finish() == 79 and ticks.signals("a") == ["TERM"]


def test_a_process_that_cannot_be_killed_is_named_and_keeps_the_lock(zk, zkr, ticks, path):
    """A tracer that does not let its tracee's exit proceed makes it survive KILL."""
    wrapper = zkr.start("zkr", "lock", "--kill-after", "0", path, "/usr/bin/python3", "-c",
                        "import ctypes, os, time; ctypes.CDLL(None).prctl(0x59616d61, -1, 0, 0, 0);"
                        "print(os.getpid(), flush=True); time.sleep(100)")
    job = int(wrapper.line())
    tracer = zkr.start("/usr/bin/python3", "-c", "import ctypes, sys;"
                       "print(ctypes.CDLL(None).ptrace(0x4206, %d, 0, 0x40), flush=True);"
                       "sys.stdin.read()" % job)  # PTRACE_SEIZE, PTRACE_O_TRACEEXIT
    assert tracer.line() == "0"
    revoke = zkr.start("zkr", "revoke", path)
    until(lambda: "cannot kill %d" % job in wrapper.errors(), "the process to be named")
    assert len(zk.children(path)) == 1
    tracer.finish()
    assert wrapper.finish() == 79 and revoke.finish() == 0
