#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Holds a shot of gcc's driver, which leaks, against valgrind's view of the same moment."""
import os
import re
import signal

from heap import shooting
from lib import tap, xcap

# It waits for the preprocessor, which waits for its input.
GCC = ["gcc", "-E", "-x", "c", "-", "-o", "/dev/null"]
IN_WAIT4 = "^61 "


class Valgrind(shooting.Case):
    def start_waiting(self, *words):
        program = self.launch(*words, *GCC)
        self.await_in(f"/proc/{program.pid}/syscall", IN_WAIT4)
        return program

    def test_same_leaks(self):
        judge = self.start_waiting("valgrind", "--undef-value-errors=no", "--log-file=log")
        os.kill(judge.pid, signal.SIGTERM)
        judge.wait(xcap.TIMEOUT)
        lost = re.findall(r"(?:definitely|indirectly) lost: (\d+) bytes in (\d+) blocks",
                          (self.dir / "log").read_text().replace(",", ""))
        theirs = [sum(int(figure) for figure in column) for column in zip(*lost)]
        self.assertGreater(theirs[1], 3)

        self.shoot(self.start_waiting(*shooting.WITH_PLUGIN).pid)
        leaks = [group for group in self.read("report", "shot")["groups"] if not group["held_by"]]
        ours = [sum(group[key] for group in leaks) for key in ("bytes", "objects")]
        self.assertEqual(ours, theirs, leaks)


tap.main()
