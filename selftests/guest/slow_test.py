#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""`slow` finds what selftests/programs/slow_frames.c plants, in a real kernel's events."""
from pathlib import Path

from lib import module, tap
from lib.xcap import MS, PROGRAMS

PREEMPTED, BLOCKED, WORK, TASKLET, IRQ, FLOOD, BOTH = range(10, 71, 10)
PACKETS = 2000


def received():
    counts = Path("/proc/softirqs").read_text().partition("NET_RX:")[2].splitlines()[0]
    return sum(map(int, counts.split()))


class Planted(module.Case):
    def check_source(self, source):
        self.insmod_helper()
        before = received()
        self.xcapctl("record", "--source", source, "--buffer", 8, "--", PROGRAMS / "slow_frames")
        calls = {call["index"]: call for call in self.json("slow", "frame", "-n", 100)["calls"]}
        self.assertEqual(sorted(calls), list(range(BOTH + 1)))

        def verdict(call):
            return call["cause"], call["in"], call["by"]

        self.assertEqual([verdict(calls[index]) for index in range(10, 51, 10)],
                         [("preempted", "input", "rival"), ("blocked", "lookup", "refiller"),
                          ("work", "sprite", None), ("interrupt", "input", "xcap_test_tasklet"),
                          ("interrupt", "input", "xcap_test_irq")])
        self.assertEqual(calls[BLOCKED]["causes"][0]["by_frames"], ["refiller", "refill"])
        self.assertNotEqual(calls[PREEMPTED]["causes"][0]["by_pid"], calls[PREEMPTED]["pid"])
        self.assert_has(calls[WORK]["causes"][0], calls=800, typical_calls=4)
        self.assertIn(("interrupt", "input", "NET_RX"), map(verdict, calls[FLOOD]["causes"]))
        self.assertLessEqual({("blocked", "lookup", "refiller"), ("work", "sprite", None)},
                             set(map(verdict, calls[BOTH]["causes"])))

        handlers = {row["name"]: row for row in self.json("report", "--interrupts")["interrupts"]}
        # While ksoftirqd is awake, 6.1 leaves packets to it, and it is none of our threads.
        self.assertTrue(PACKETS / 2 < handlers["NET_RX"]["count"] <= received() - before, handlers)
        for name in ("xcap_test_tasklet", "xcap_test_irq"):
            self.assertEqual(handlers[name]["count"], 1)
            self.assertGreater(handlers[name]["max_ns"], 150 * MS)
            self.assertEqual(handlers[name]["threads"][0]["name"], "slow_frames")

    def test_kmod(self):
        self.insmod()
        self.check_source("kmod")

    def test_bpf(self):
        self.check_source("bpf")


tap.main()
