# SPDX-License-Identifier: MIT
"""xcapctl export, on the trace of SQLite's speedtest1"""
import os
from typing import Iterator

from . import speedtest
from .measure import Row, in_turn, info, ratio, run, timed

EXPORT = ["xcapctl", "export", "--format"]
PROFILES = ["pprof", "folded", "callgrind"]


def rows(rounds: int) -> Iterator[Row]:
    run("xcapctl", "record", "--", *speedtest.command("probed"))
    sizes, peaks = [], []

    def to_file() -> float:
        done = run(*EXPORT, "perfetto", "-o", "out")
        sizes.append(os.path.getsize("out"))
        peaks.append(done.peak_mib)
        os.remove("out")
        return done.seconds

    samples = in_turn(rounds, {
        "report": timed("xcapctl", "report"),
        "perfetto": to_file,
        "unwritten": timed(*EXPORT, "perfetto", "-o", "/dev/null"),
        **{name: timed(*EXPORT, name, "-o", "/dev/null") for name in PROFILES},
    })
    yield ratio("perfetto into a file, against report", samples, "perfetto", "report", "s", 5)
    yield ratio("the same into /dev/null", samples, "unwritten", "report", "s")
    yield Row("its size for each event", max(sizes) / info("trace.bin")["events"], "bytes", 16)
    yield Row("its memory", max(peaks), "MiB", 100)
    for name in PROFILES:
        yield ratio(f"{name}, against report", samples, name, "report", "s")
