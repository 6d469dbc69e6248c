# SPDX-License-Identifier: MIT
"""SQLite's speedtest1 --memdb --size 11"""
import os
import re
import shutil
import subprocess
import time
from pathlib import Path
from typing import Iterator

import callgrind

from . import speedtest
from .measure import Row, in_turn, info, ratio, run, timed

RECORD = ["xcapctl", "record", "--source", "none"]


def counts_row() -> Row:
    """Both count one run, since SQLite seeds its random numbers anew each time."""
    probed = speedtest.command("probed")
    run(*RECORD, "--", "valgrind", "--tool=callgrind", "--callgrind-out-file=counts", *probed)
    Path("report.json").write_text(run("xcapctl", "report", "--json").output)
    comparison = callgrind.compare("counts", "report.json", probed[0])
    if not comparison.functions:
        raise RuntimeError(str(comparison))
    return Row("functions whose calls differ from callgrind's", len(comparison.differences), "", 0,
               detail=str(comparison))


def collector_mib(command: list[str]) -> float:
    """The most that it holds in memory, all but its shared mappings."""
    peak = 0
    with subprocess.Popen([*RECORD, "-o", "memory.bin", "--", *command],
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as collector:
        while collector.poll() is None:
            status = Path(f"/proc/{collector.pid}/status").read_text()
            peak = max(peak, sum(map(int, re.findall(r"Rss(?:Anon|File):\s*(\d+)", status))))
            time.sleep(0.005)
    return peak / 1024


def rows(rounds: int) -> Iterator[Row]:
    commands = {build: speedtest.command(build) for build in speedtest.BUILDS}
    lost: list[int] = []

    def record() -> float:
        Path("trace.bin").unlink(missing_ok=True)
        done = run(*RECORD, "--", *commands["probed"])
        lost.append(info("trace.bin")["lost_events"])
        return done.seconds

    def under_uftrace() -> float:
        done = run("uftrace", "record", "--no-libcall", "--no-event", *commands["uftrace"])
        shutil.rmtree("uftrace.data")
        return done.seconds

    samples = in_turn(rounds, {
        **{build: timed(*commands[build]) for build in ("plain", "empty", "probed", "floor")},
        "record": record,
        "uftrace": under_uftrace,
    })
    events = info("trace.bin")["events"]
    yield ratio("under record, against no probes", samples, "record", "plain", "s", 3)
    yield ratio("  the floor", samples, "floor", "plain", "s")
    yield ratio("  uftrace", samples, "uftrace", "plain", "s")
    yield Row("events lost", sum(lost), "", 0, detail=f"of {events:,} in each of {rounds} runs")
    yield Row("the collector's memory beside the buffer",
              collector_mib(commands["probed"]), "MiB", 64)
    yield ratio("with no capture, against no probes", samples, "probed", "plain", "s", 1.2)
    yield ratio("  probes that return at once", samples, "empty", "plain", "s")
    yield Row("the trace, for each event", os.path.getsize("trace.bin") / events, "bytes", 4)
    yield counts_row()
