"""zkr beside Curator, kazoo and the floor, in turn on the same servers, with fsync on."""
import itertools
import os
import re
import resource
from pathlib import Path
from statistics import median

import pytest

from support import build
from support.curator import Curator, java_command
from support.jobs import guard_of
from support.process import cpu_seconds, peak_memory
from support.servers import Ensemble, Server
from support.waiting import now, stays, until

pytestmark = pytest.mark.bench

HERE = Path(__file__).parent
KAZOO = ["/usr/bin/python3", HERE / "kazoo_cycles.py"]
ROUNDS = int(os.environ.get("ZKR_BENCH_ROUNDS", 7))
SECONDS = float(os.environ.get("ZKR_BENCH_SECONDS", 1.5))
PRODUCTION = {"tickTime": 2000, "initLimit": 10, "syncLimit": 5, "forceSync": "yes",
              "preAllocSize": 65536, "java": ["-Xmx1g"]}
# The last leaves the JVM of Curator slower, which would flatter zkr in any that followed.
WORKLOADS = [(1, 1), (1, 32), (8, 8), (64, 64), (500, 500)]
paths = ("/bench-%d" % number for number in itertools.count())


def received(servers):
    return sum(int(re.search(r"Received: (\d+)", until(lambda: s.ask("srvr")))[1]) for s in servers)


class Contest:
    def __init__(self, procs, servers):
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        self.servers = servers
        hosts = ",".join(server.hosts for server in servers)
        self.players = {name: procs.start(*command, hosts) for name, command in {
            "zkr": [build.program("tests/bench/cycles")],
            "Curator": java_command(HERE / "Cycles.java"), "kazoo": KAZOO,
            "floor": [build.program("tests/bench/floor")]}.items()}
        # The JVMs share the processors, so three servers take longer to warm up.
        for name, *load in [("zkr", 1, 32, 25), ("zkr", 8, 8, 5), ("Curator", 8, 8, 20),
                            ("Curator", 1, 1, 8)] * len(servers):
            self.run(name, *load)

    def spent(self, player):
        servers = (server.process for server in self.servers)
        return received(self.servers), cpu_seconds(*servers) * 1e6, cpu_seconds(player) * 1e6

    def run(self, name, sessions, threads, seconds, hold_us=0):
        """Cycles a second; for each cycle the requests, the servers' CPU and the client's; and the
        median and 99th percentile of hand-offs."""
        player = self.players[name]
        player.tell("%s %d %d %g %d" % (next(paths), sessions, threads, seconds, hold_us))
        player.line(300)
        before = self.spent(player)
        player.tell("")
        cycles, rate, p50, p99 = map(float, player.line(300).split())
        costs = [(after - at_first) / cycles for at_first, after in zip(before, self.spent(player))]
        player.tell("")
        player.line(300)
        return rate, *costs, p50, p99

    def medians(self, names, *load, **options):
        runs = [{name: self.run(name, *load, SECONDS, **options) for name in names}
                for _ in range(ROUNDS)]
        return {name: [median(column) for column in zip(*(run[name] for run in runs))]
                for name in names}


@pytest.mark.parametrize("size", [1, 3])
def test_cycles(new_server, procs, size):
    started = (new_server(Server, **PRODUCTION) if size == 1 else
               new_server(Ensemble, relayed=False, **PRODUCTION)).start()
    contest = Contest(procs, [started] if size == 1 else started.servers)
    print("\n%d server(s), medians of %d: cycles a second (a cycle's requests, us of the servers' "
          "CPU, us of the client's)" % (size, ROUNDS))
    for name, figures in contest.medians(["zkr", "Curator", "kazoo"], 8, 8, hold_us=5000).items():
        print("hand-off with 5 ms holds, %s: median %.2f ms, p99 %.2f ms" % (name, *figures[4:]))
    for sessions, threads in WORKLOADS:
        # kazoo waits with select(), which cannot take the descriptors of 500 sessions.
        names = ["zkr", "Curator"] + ["kazoo"] * (sessions < 500) + ["floor"] * (threads == 1)
        found = contest.medians(names, sessions, threads)
        print("%3d sessions, %3d threads: " % (sessions, threads) + "; ".join(
            "%s %.0f (%.2f, %.0f, %.0f), zkr %.2fx" % (
                name, *found[name][:4], found["zkr"][0] / found[name][0])
            for name in names), flush=True)
        assert all(figures[0] > 0 for figures in found.values())


@pytest.fixture
def server(new_server):
    return new_server(**PRODUCTION).start()


def test_one_command(server, procs):
    commands = {"zkr": ["zkr", "lock", "-z", server.hosts], "kazoo": KAZOO + [server.hosts]}
    times = {name: [] for name in commands}
    for _ in range(300):
        procs.output(*commands["zkr"], "/warm", "true")
    for _ in range(10 * ROUNDS):
        for name, command in commands.items():
            began = now()
            procs.output(*command, "/" + name, "true", timeout=None)
            times[name].append((now() - began) * 1000)
    holder = procs.start(*commands["zkr"], "/held", "-c", "echo; cat")
    holder.line()
    ours, theirs = median(times["zkr"]), median(times["kazoo"])
    print("\nlock PATH true: zkr %.1f ms, kazoo %.1f ms, %.1fx; resident %d KiB, guard %d KiB" % (
        ours, theirs, theirs / ours, peak_memory(holder.pid) / 1024,
        peak_memory(guard_of(holder)) / 1024))
    assert holder.finish() == 0


def test_failover(server, procs, new_actor):
    makers = {"zkr": lambda: new_actor(server.hosts, timeout=4),
              "Curator": lambda: Curator(procs, server.hosts, timeout=4)}

    def failover(leader, successor, end):
        path = next(paths)
        for count, actor in enumerate([leader, successor], 1):
            actor.call("join", path, 0, "x")
            server.await_children(path, count)
        successor.begin("await", path, 30000)
        until(lambda: server.watched(path + "/"), "the successor to wait")
        stays(lambda: successor.process.poll() is None, 0.05)
        began = now()
        end(path)
        outcome = successor.result()
        assert outcome == "true" or outcome.code == "OK"
        return (now() - began) * 1000
    pairs = {name: (make(), make()) for name, make in makers.items()}
    polite, killed = ({name: [] for name in makers} for _ in range(2))
    for _ in range(100):
        for name, (a, b) in pairs.items():
            polite[name].append(failover(a, b, lambda path: a.begin("resign", path)))
            a.result()
    for _ in range(ROUNDS):
        for name, (_, b) in pairs.items():
            victim = makers[name]()
            killed[name].append(failover(victim, b, lambda _: victim.process.kill()))
    for name in makers:
        print("\nfailover, %s: %.2f ms after a resignation, %.0f ms after a kill (4 s session)" % (
            name, median(polite[name][30:]), median(killed[name])))


def test_many_locks_and_idle_traffic(server, procs, new_relay, new_actor):
    print()
    for count in 10000, 1000, 10000:
        relay = new_relay(server)
        holder = procs.start(build.program("tests/faults/hoard"), relay.hosts, count,
                             "/m%d" % len(server.children("/")))
        seconds = float(holder.line(300))
        holder.finish(300)
        print("%d locks: %.0f us each" % (count, seconds / count * 1e6))
    relays = {name: new_relay(server) for name in ("idle", "1 lock", "10000 locks", "Curator")}
    new_actor(relays["idle"].hosts).ok("connect")
    new_actor(relays["1 lock"].hosts).ok("acquire", "/one", -1)
    procs.start(build.program("tests/faults/hoard"), relays["10000 locks"].hosts, 10000,
                "/h").line(300)
    assert Curator(procs, relays["Curator"].hosts).yes("acquire", "/java", 30000)
    stays(server.mode, 15)
    for relay in relays.values():
        relay.requests.clear()
    stays(server.mode, 30)
    for name, relay in relays.items():
        print("in 30 s, %s: %d requests, of which %d logged" % (
            name, len(relay.requests), len(relay.ops())))
