"""`zkr lock` as users of flock(1) expect it."""
import os
import signal

import pytest

from support.process import alive, freeze
from support.waiting import until


def hold(zkr, path, *options):
    """A holder that lets go when its input closes."""
    holder = zkr.start("zkr", "lock", *options, path, "-c", "echo held; cat")
    assert holder.line() == "held"
    return holder


def test_twenty_processes_lose_no_update_and_enter_in_order(zkr, path):
    (zkr.folder / "count").write_text("0\n")
    add = "read n < count; echo $((n + 1)) > count; echo $ZKR_FENCE >> fences"
    loop = "for i in $(seq 50); do zkr lock %s -c '%s' || exit; done" % (path, add)
    workers = [zkr.start("sh", "-c", loop) for _ in range(20)]
    assert [worker.finish(400) for worker in workers] == [0] * 20
    assert (zkr.folder / "count").read_text() == "1000\n"
    fences = [int(line) for line in (zkr.folder / "fences").read_text().split()]
    assert fences == sorted(set(fences))


def test_waiters_run_in_the_order_they_came_and_watch_only_the_one_ahead(zk, zkr, path):
    holder = hold(zkr, path)
    waiters = []
    for number in range(5):
        waiters.append(zkr.start("zkr", "lock", path, "-c", "echo %d >> order" % number))
        nodes = zk.await_children(path, number + 2)
    watched = sorted(path + "/" + node for node in [nodes[0]] + nodes[:-1])
    until(lambda: sorted(zk.watched(path + "/")) == watched, "one watch for each process")
    assert [process.finish() for process in [holder] + waiters] == [0] * 6
    assert (zkr.folder / "order").read_text().split() == list("01234")


def test_a_good_run_is_transparent(zkr, path):
    script = 'cat; printf "[%s]" "$@"; echo oops >&2'
    result = zkr.run("zkr", "lock", path, "--", "sh", "-c", script, "sh", "a b", "-n", "",
                     input="in ")
    assert (result.returncode, result.stdout, result.stderr) == (0, "in [a b][-n][]", "oops\n")


@pytest.mark.parametrize("script,status", [
    ("exit 0", 0), ("exit 1", 1), ("exit 2", 2), ("exit 255", 255), ("kill -KILL $$", 137),
    ("kill -TERM $$", 143)])
def test_the_jobs_status_passes_through(zkr, path, script, status):
    result = zkr.run("zkr", "lock", path, "-c", script)
    assert (result.returncode, result.stderr) == (status, "")


def test_busy_is_silent_and_has_its_own_status(zk, zkr, path):
    hold(zkr, path)
    for options, status in (["-n"], 1), (["--nb", "-E", "0"], 0), (["-xw", "1.5", "-E9"], 9):
        result = zkr.run("zkr", "lock", *options, path, "echo", "ran")
        assert (result.returncode, result.stdout, result.stderr) == (status, "", "")
    assert len(zk.children(path)) == 1


def test_unreachable_is_not_hidden_by_the_busy_status(zkr, relay, path):
    relay.refuse()
    result = zkr.run("zkr", "lock", "-z", relay.hosts, "--connect-timeout", "300ms", "-E", "0",
                     path, "echo", "ran")
    assert (result.returncode, result.stdout) == (75, "")
    assert relay.hosts in result.stderr and "check the address and port" in result.stderr


@pytest.mark.parametrize("words,status,says", [
    (["-F", "/a", "true"], 64, "keep the session alive"), (["-u", "/a"], 64, "zkr revoke"),
    (["9"], 64, "descriptor"), (["/a"], 64, "COMMAND is missing"),
    (["/a", "-n", "true"], 64, "options go before PATH"), (["-w", "soon", "/a"], 64, "duration"),
    (["/a", "-c", "echo", "x"], 64, "exactly one"), (["-E", "256", "/a", "true"], 64, "0 to 255"),
    (["--wat", "/a", "true"], 64, "--wat"), (["a", "true"], 64, "must start with '/'"),
    (["/a", "./missing"], 69, "cannot run ./missing")])
def test_mistakes_are_explained(zkr, words, status, says):
    result = zkr.run("zkr", "lock", *words)
    assert result.returncode == status and says in result.stderr


def test_the_job_inherits_the_callers_descriptors_and_none_of_ours(zkr, path):
    listing = "sh -c 'ls /proc/$$/fd' 5</dev/null <&-"
    assert zkr.output("sh", "-c", "zkr lock %s %s" % (path, listing)) == \
        zkr.output("sh", "-c", listing)


def test_the_job_inherits_ignored_and_blocked_signals(zkr, path):
    def masks(*wrapper):
        text = zkr.output("nohup", *wrapper, "grep", "-E", "SigBlk|SigIgn", "/proc/self/status")
        # Not 32 and 33, the C library's own, which make leaves ignored.
        return [int(mask, 16) & ~(3 << 31) for mask in text.split()[1::2]]
    assert masks("zkr", "lock", path) == masks()


def test_a_daemon_keeps_the_lock_and_is_named(zkr, path, ticks):
    wrapper = zkr.start("zkr", "lock", path, "-c", "setsid %s & exit 3" % ticks.shell("daemon"))
    daemon = ticks.first("daemon").pid
    until(lambda: "%d (ticker)" % daemon in wrapper.errors(), "the daemon to be named")
    assert "-o" in wrapper.errors()
    assert zkr.run("zkr", "lock", "-n", path, "true").returncode == 1
    wrapper.terminate()
    assert wrapper.finish() == 3 and not alive(daemon)


def test_with_o_a_daemon_outlives_the_lock(zkr, path, ticks):
    assert zkr.start("zkr", "lock", "-o", path, "-c", ticks.shell("daemon") + " &").finish() == 0
    daemon = ticks.first("daemon").pid
    assert zkr.run("zkr", "lock", "-n", path, "true").returncode == 0 and alive(daemon)
    os.kill(daemon, signal.SIGKILL)


def test_each_signal_reaches_the_job_once_and_the_lock_is_kept(zk, zkr, path, ticks):
    reader, writer = os.pipe()
    wrapper = zkr.start("zkr", "lock", "--verbose", path, *ticks.job("a", "stubborn"),
                        stderr=writer)
    os.close(reader)
    os.close(writer)
    job = ticks.first("a").pid
    sent = []
    for send in os.kill, os.killpg:
        for name in "HUP", "INT", "QUIT", "TERM", "USR1", "USR2":
            send(wrapper.pid, getattr(signal, "SIG" + name))
            sent.append(name)
            until(lambda: len(ticks.signals("a")) >= len(sent), name)
    assert ticks.signals("a") == sent and len(zk.children(path)) == 1
    os.kill(job, signal.SIGKILL)
    assert wrapper.finish() == 137 and not zk.children(path)


def test_a_signal_that_kills_a_shell_reaches_its_children(zkr, path, ticks):
    wrapper = zkr.start("zkr", "lock", path, "-c", ticks.shell("a") + "; true")
    ticks.first("a")
    wrapper.terminate()
    assert wrapper.finish() == 143 and ticks.signals("a") == ["TERM"]


def test_a_waiter_that_is_ended_leaves_the_queue(zk, zkr, path):
    hold(zkr, path)
    waiter = zkr.start("zkr", "lock", path, "true")
    zk.await_children(path, 2)
    waiter.terminate()
    assert waiter.finish() == -signal.SIGTERM and len(zk.children(path)) == 1


def test_max_runtime_sends_term_and_then_kill(zkr, path, ticks):
    result = zkr.run("zkr", "lock", "--max-runtime", "2", "--kill-after", "1", path,
                     *ticks.job("a", "stubborn"))
    assert result.returncode == 124 and ticks.signals("a") == ["TERM"]


def test_cont_follows_term_only_for_a_stopped_process(zkr, path, ticks):
    wrapper = zkr.start("zkr", "lock", "--kill-after", "1h", path, "-c",
                        "%s & %s" % (ticks.shell("paused", 1), ticks.shell("running", 1)))
    ticks.first("running")
    paused = ticks.first("paused").pid
    freeze(paused)
    zkr.output("zkr", "revoke", path)
    assert wrapper.finish() == 79
    assert ticks.signals("paused") == ["TERM", "CONT"] and ticks.signals("running") == ["TERM"]


def test_revoke_stops_the_job_first_and_releases_after(zk, zkr, path, ticks):
    holder = zkr.start("zkr", "lock", path, *ticks.job("a", 1))
    ticks.first("a")
    zkr.start("zkr", "lock", path, *ticks.job("b"))
    zk.await_children(path, 2)
    zkr.output("zkr", "revoke", path)
    assert holder.finish() == 79 and "revoked" in holder.errors()
    assert ticks.gap("a", "b") > 0 and ticks.signals("b") == []


def test_revoke_names_a_holder_that_stays(zk, zkr, new_actor, path):
    holder = new_actor(zk.hosts)
    holder.ok("acquire", path, -1)
    result = zkr.run("zkr", "revoke", "-w", "2", path)
    assert result.returncode == 1 and "pid %d" % holder.process.pid in result.stderr
    holder.event("revoked")
    assert holder.ok("held", path)


def test_put_under_a_lock_is_guarded(zk, zkr, path):
    result = path + "-result"
    guard = zkr.output("zkr", "lock", "-z", zk.hosts, path, "-c",
                       "printf one | zkr put %s && printf %%s $ZKR_GUARD" % result,
                       env={"ZKR_HOSTS": None})
    late = zkr.run("zkr", "put", result, input="two", env={"ZKR_GUARD": guard})
    assert late.returncode == 79 and zkr.output("zkr", "get", result) == "one"
