# SPDX-License-Identifier: MIT
"""xcapctl slow, on the trace of SQLite's speedtest1"""
from typing import Iterator

from . import speedtest
from .measure import Row, in_turn, ratio, run, timed

# One that holds nearly all the time, and one with millions of calls.
SUBJECTS = ["sqlite3_step", "sqlite3VdbeRecordCompareWithSkip", "main"]


def rows(rounds: int) -> Iterator[Row]:
    command = speedtest.command("probed")
    run("xcapctl", "record", "--source", "none", "--", *command)
    run("xcapctl", "record", "--source", "none", "-o", "long.bin", "--",
        "sh", "-c", 'for i in 1 2 3 4 5; do "$@"; done', "sh", *command)
    samples = in_turn(rounds, {
        "report": timed("xcapctl", "report"),
        "any": timed("xcapctl", "slow"),
        **{name: timed("xcapctl", "slow", name) for name in SUBJECTS},
    })
    for name in SUBJECTS:
        yield ratio(f"slow {name}, against report", samples, name, "report", "s", 3)
    yield ratio("slow with no function, against report", samples, "any", "report", "s", 3)
    memory = {trace: [run("xcapctl", "slow", SUBJECTS[0], trace).peak_mib]
              for trace in ("long.bin", "trace.bin")}
    yield ratio("its memory, on five times the events", memory, "long.bin", "trace.bin", "MiB", 1.1)
