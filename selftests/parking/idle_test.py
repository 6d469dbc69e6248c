#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""With the agent, sites are parked while nothing wants them."""
import os

from lib import live, tap
from lib.live import HOT, PARKING

AGENT = {"env": {**os.environ, "XCAP_AGENT": "1"}}


class Idle(live.Case):
    def idle(self, *words, program=HOT):
        process, pid = self.waiting(program, "rounds", 1, "wait", *words, **AGENT)
        self.wait_until(lambda: self.changed_bytes(pid) >= 12)
        return process, pid

    def assert_rounds(self, count):
        calls = self.calls()
        self.assertEqual((calls["one_round"], calls["tiny"]), (count, 2000 * count))

    def test_start_brings_them_back_and_stop_parks_them_again(self):
        for build in ("gcc", "clang"):
            process, pid = self.idle("rounds", 3, "wait", program=PARKING / f"hot-{build}")
            self.xcapctl("start", 4, "--source", "none")
            self.assertEqual(self.changed_bytes(pid), 0)
            self.step(process)
            self.xcapctl("stop")
            self.wait_until(lambda: self.changed_bytes(pid) >= 12)
            self.finish(process)
            self.dump()
            self.assert_rounds(3)

    def test_record_by_pid(self):
        process, pid = self.idle("rounds", 3, "wait")
        recorder = self.follow(pid)
        self.step(process)
        self.interrupt(recorder)
        self.assert_rounds(3)
        self.wait_until(lambda: self.changed_bytes(pid) >= 12)

    def test_the_library(self):
        process, _ = self.idle("start", "rounds", 2, "stop")
        self.finish(process)
        self.dump()
        self.assert_rounds(2)

    def test_a_recorded_command_is_never_parked(self):
        self.xcapctl("record", "--buffer", 32, "--", HOT, "rounds", 100, **AGENT)
        self.assert_rounds(100)

    def test_a_plug_in_that_wants_calls(self):
        process, pid = self.idle("rounds", 3, "wait")
        self.xcapctl("attach", pid, "count", "--data", self.dir / "counts")
        self.assertEqual(self.changed_bytes(pid), 0)
        self.step(process)
        self.xcapctl("detach", pid, "count")
        self.assertRegex((self.dir / "counts").read_text(), r"\b6000\s+tiny\b")
        self.wait_until(lambda: self.changed_bytes(pid) >= 12)


if __name__ == "__main__":
    tap.main()
