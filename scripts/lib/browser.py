# SPDX-License-Identifier: MIT
"""Debian's Chromium with no screen, for the tests and the benchmark of `xcapctl view`."""
import json
import sys
from pathlib import Path
from typing import Any

# Where Debian's modules are, which another Python on PATH need not know.
sys.path.append("/usr/lib/python3/dist-packages")

from selenium import webdriver  # noqa: E402
from selenium.webdriver.chrome.service import Service  # noqa: E402

FLAGS = [
    "--headless", "--disable-gpu", "--disable-dev-shm-usage", "--window-size=1280,800",
    # Its sandbox refuses root, and it opens only our own pages.
    "--no-sandbox",
    # Nor is the browser itself to reach the network.
    "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
TIMEOUT = 120
WHEN_DRAWN = """
    new PerformanceObserver(list => arguments[0](list.getEntries()[0].startTime))
        .observe({type: "mark", buffered: true});
"""


def start() -> Any:
    options: Any = webdriver.ChromeOptions()
    for flag in FLAGS:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    driver: Any = webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options)
    driver.set_script_timeout(TIMEOUT)
    return driver


def messages(driver: Any) -> list[str]:
    """What the console has got since the last call: errors, and requests that were refused."""
    return [entry["message"] for entry in driver.get_log("browser")]


def requests(driver: Any) -> list[str]:
    """Likewise, the addresses that were asked for."""
    events = [json.loads(entry["message"])["message"] for entry in driver.get_log("performance")]
    return [event["params"]["request"]["url"] for event in events
            if event["method"] == "Network.requestWillBeSent"]


def cpu_seconds(driver: Any) -> float:
    """What the page's process has used since the first call."""
    driver.execute_cdp_cmd("Performance.enable", {})
    metrics = driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    return float(next(each["value"] for each in metrics if each["name"] == "ProcessTime"))


def load(driver: Any, page: Path) -> float:
    """Returns the seconds from asking for the page until its timeline was painted."""
    driver.get(page.resolve(strict=True).as_uri())
    errors = messages(driver)
    if errors:
        raise RuntimeError(f"{page}: {errors}")
    return float(driver.execute_async_script(WHEN_DRAWN)) / 1000
