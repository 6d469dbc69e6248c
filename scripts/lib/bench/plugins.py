# SPDX-License-Identifier: MIT
"""The agent, with and without a plug-in"""
import statistics
from typing import Iterator

from .measure import ROOT, SOURCES, Row, in_turn, printed, ratio, run

CALLS = 4_000_000
ATTACHES_PER_ROUND = 5


def build() -> None:
    run("xcap-cc", "gcc", "-O2", "-pthread", SOURCES / "calls.c", "-o", "probed")
    run("xcap-cc", "gcc", "-O2", SOURCES / "attach.c", "-o", "attach")
    run("gcc", "-O2", "-DPLUGIN", "-shared", "-fPIC", "-I", ROOT / "include", SOURCES / "attach.c",
        "-o", "first.so")


def rows(rounds: int) -> Iterator[Row]:
    build()
    program = ("./probed", "1", str(CALLS))
    agent = ("xcapctl", "run", "--", *program)
    record = ("xcapctl", "record", "--source", "none", "--")
    samples = in_turn(rounds, {
        "idle": printed(*program),
        "idle agent": printed(*agent),
        "record": printed(*record, *program),
        "record agent": printed(*record, *agent),
        "count": printed("xcapctl", "run", "--plugin", "count", "--", *program),
    })
    yield ratio("a call with the agent, against without", samples, "idle agent", "idle", "ns", 1.05)
    yield ratio("  the same under record", samples, "record agent", "record", "ns", 1.05)
    yield ratio("a call under count, against under record", samples, "count", "record", "ns")

    times = [run("./attach", "./first.so").output.split()
             for _ in range(rounds * ATTACHES_PER_ROUND)]
    for what, column in (("attach to first callback", 0), ("detach", 1)):
        taken = [float(pair[column]) for pair in times]
        yield Row(what, statistics.median(taken), "ms", 50, detail=f"at worst {max(taken):.3g}")
    run("xcapctl", "ps")  # clears the sockets of the killed children
