# SPDX-License-Identifier: MIT
"""xcapctl view, on the trace of SQLite's speedtest1"""
import statistics
from pathlib import Path
from typing import Iterator

import browser

from . import speedtest
from .measure import Row, in_turn, info, ratio, run, timed

PAGE = Path("trace.html")
EMPTY = Path("empty.html")


def rows(rounds: int) -> Iterator[Row]:
    run("xcapctl", "record", "--source", "none", "--", *speedtest.command("probed"))
    memory = run("xcapctl", "view").peak_mib
    cpu_seconds: list[float] = []

    def open_page() -> float:
        """In a new browser, which has cached nothing, but has done its own starting."""
        with browser.start() as driver:
            driver.get(EMPTY.resolve().as_uri())
            before = browser.cpu_seconds(driver)
            seconds = browser.load(driver, PAGE)
            cpu_seconds.append(browser.cpu_seconds(driver) - before)
            return seconds

    EMPTY.write_text("<!DOCTYPE html><p>empty")
    samples = in_turn(rounds, {
        "report": timed("xcapctl", "report"),
        "view": timed("xcapctl", "view"),
        "open": open_page,
    })
    yield Row("the page", PAGE.stat().st_size / 1e6, "MB", 20,
              detail=f"for {info('trace.bin')['events']:,} events")
    yield Row("opening it in Chromium, until it is drawn", statistics.median(samples["open"]), "s",
              3, detail=f"{min(samples['open']):.3g} to {max(samples['open']):.3g}")
    yield Row("  the CPU time of its process", statistics.median(cpu_seconds), "s")
    yield ratio("writing it, against report", samples, "view", "report", "s")
    yield Row("the memory that takes", memory, "MiB", 100)
