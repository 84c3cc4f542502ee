"""Checks that nothing grows while faults/churn.c makes its attempts."""
import os
import re
from pathlib import Path

from . import build


def usage(server, churn, path):
    status = Path("/proc/%d/status" % churn.pid).read_text()
    return {"descriptors": len(os.listdir("/proc/%d/fd" % churn.pid)),
            "threads": int(re.search(r"Threads:\s+(\d+)", status)[1]),
            "resident_kib": int(re.search(r"VmRSS:\s+(\d+)", status)[1]),
            "watches": len(server.watched(path + "/"))}


def check_flat(server, churn, path, timeout=240):
    """It pauses after each quarter, with its sessions open and its locks released."""
    samples = []
    for _ in range(4):
        outcomes = dict(pair.split("=") for pair in churn.line(timeout).split())
        samples.append(usage(server, churn, path))
        churn.tell("")
    assert churn.finish() == 0, churn.errors()
    print(outcomes, *samples, sep="\n")
    assert all(int(count) > 0 for count in outcomes.values())
    first, last = samples[0], samples[-1]
    assert (last["descriptors"], last["threads"]) == (first["descriptors"], first["threads"])
    assert [sample["watches"] for sample in samples] == [0] * 4
    # The sanitizers hold freed memory back, and find leaks by themselves.
    assert build.sanitized() or last["resident_kib"] - first["resident_kib"] < 256
