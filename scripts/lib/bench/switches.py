# SPDX-License-Identifier: MIT
"""A context switch, in the emulated guest"""
from collections import defaultdict
from typing import Iterator

from .measure import ROOT, SOURCES, Row, Samples, ratio, run


def rows(rounds: int) -> Iterator[Row]:
    samples: Samples = defaultdict(list)
    run("gcc", "-O2", "-static", "-D_GNU_SOURCE", SOURCES / "switches.c", "-o", "switches")
    done = run(ROOT / "scripts/vm", "--no-slub-debug", "--", SOURCES / "switches.sh", "./switches",
               rounds, "kmod", "bpf", "perf")
    for line in done.output.splitlines():
        variant, cost = line.split()
        samples[variant].append(float(cost))
    yield ratio("under start, against ftrace's sched_switch", samples, "start", "ftrace", "ns", 1)
    yield ratio("under record, against ftrace's sched_switch", samples, "kmod", "ftrace", "ns", 1)
    yield ratio("  with nothing recording", samples, "nothing", "ftrace", "ns")
    yield ratio("under bpf, against kmod", samples, "bpf", "kmod", "ns", 2)
    yield ratio("under perf, against kmod", samples, "perf", "kmod", "ns")
