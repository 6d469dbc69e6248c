# SPDX-License-Identifier: MIT
"""Parking, on SQLite's speedtest1 --memdb --size 11"""
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator

from . import speedtest
from .measure import Row, in_turn, info, on_cpus, ratio, run, spread, timed

BUDGET = ["xcapctl", "record", "--source", "none", "--budget", "5", "--"]
# The runs are short, and the differences small.
ROUNDS_FACTOR = 3
LONGER = ["--size", "55"]
# time(1) prints only hundredths of a second. The program's own messages go to standard error.
CPU_TIMER = ["env", "LC_ALL=C", "bash", "-c",
             'TIMEFORMAT="%3U %3S"; { time "$@" >/dev/null 2>&3; } 3>&2 2>&1', "bash"]


def cpu_ratio(probed: list[str], plain: list[str]) -> float:
    """
    The program's own CPU time under the budget, against its time with no probes. The two share one
    CPU, so the machine's noise falls on both.
    """
    def cpu_seconds(launcher: list[str], command: list[str]) -> float:
        return sum(map(float, run(*launcher, *on_cpus(1), *CPU_TIMER, *command).output.split()))

    with ThreadPoolExecutor() as pool:
        ours, theirs = pool.map(cpu_seconds, (BUDGET, []), (probed, plain))
    trace = info("trace.bin")
    if trace["lost_events"] or not trace["parked"]:
        raise RuntimeError("events were lost or nothing was parked, so the ratio would mislead")
    return ours / theirs


def rows(rounds: int) -> Iterator[Row]:
    plain, probed = speedtest.command("plain"), speedtest.command("probed")
    lost: list[int] = []

    def budget(*arguments: str) -> float:
        Path("trace.bin").unlink(missing_ok=True)
        done = run(*BUDGET, *probed, *arguments)
        lost.append(info("trace.bin")["lost_events"])
        return done.seconds

    samples = in_turn(rounds * ROUNDS_FACTOR, {
        "idle": timed("env", "XCAP_AGENT=1", *probed),
        "plain": timed("env", *plain),
        "budget": budget,
    })
    functions = json.loads(run("xcapctl", "report", "--json").output)["functions"]
    parked = info("trace.bin")["parked"]
    yield ratio("idle with the agent, against no probes", samples, "idle", "plain", "s", 1.03)
    yield ratio("under --budget 5, against no probes", samples, "budget", "plain", "s", 1.05)
    yield spread("  the program's CPU time",
                 [cpu_ratio(probed, plain) for _ in range(rounds * ROUNDS_FACTOR)], "x")
    yield Row("  functions parked", len(parked), "",
              detail=f"of {len(functions):,}; {sum(f['calls'] for f in functions):,} calls kept")
    samples = in_turn(rounds * ROUNDS_FACTOR, {"plain": timed("env", *plain, *LONGER),
                                               "budget": lambda: budget(*LONGER)})
    yield ratio("  with --size 55", samples, "budget", "plain", "s", 1.05)
    yield spread("    the program's CPU time",
                 [cpu_ratio(probed + LONGER, plain + LONGER) for _ in range(rounds)], "x")
    yield Row("  events lost", sum(lost), "", 0)
