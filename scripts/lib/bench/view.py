# SPDX-License-Identifier: MIT
"""xcapctl view, on the trace of SQLite's speedtest1"""
import statistics
from pathlib import Path
from typing import Iterator

import browser

from . import speedtest
from .measure import Row, in_turn, info, ratio, run, timed

PAGE = Path("trace.html")


def open_page() -> float:
    """In a new browser, so that nothing is cached."""
    with browser.start() as driver:
        return browser.load(driver, PAGE)


def rows(rounds: int) -> Iterator[Row]:
    run("xcapctl", "record", "--source", "none", "--", *speedtest.command("probed"))
    memory = run("xcapctl", "view").peak_mib
    samples = in_turn(rounds, {
        "report": timed("xcapctl", "report"),
        "view": timed("xcapctl", "view"),
        "open": open_page,
    })
    yield Row("the page", PAGE.stat().st_size / 1e6, "MB", 20,
              detail=f"for {info('trace.bin')['events']:,} events")
    yield Row("opening it in Chromium, until it is drawn", statistics.median(samples["open"]), "s",
              3, detail=f"{min(samples['open']):.3g} to {max(samples['open']):.3g}")
    yield ratio("writing it, against report", samples, "view", "report", "s")
    yield Row("the memory that takes", memory, "MiB", 100)
