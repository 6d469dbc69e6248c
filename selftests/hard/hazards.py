# SPDX-License-Identifier: GPL-2.0
"""Hazards of recording inside a program, for the host and the guest alike.

The hard programs have those that one plain recording shows, and cli/loss_test.py those of a
full /dev/shm, a live dump and a drain that falls behind.
"""
import os
import re
import shlex
from collections import Counter
from pathlib import Path

from hard import cases
from lib import xcap

PROGRAM = cases.Program(Path(__file__).resolve().parent / "hazards.c", "")
MANUAL = xcap.ROOT / "Documentation/instrumenting.md"
SYSTEM_CALLS = Path("/usr/include/x86_64-linux-gnu/asm/unistd_64.h")
# What the confined program calls by itself.
OWN_CALLS = ("read", "write", "clone", "set_robust_list", "wait4", "exit_group")
PAGES_PER_CAPTURE = 400


def each_build(test):
    def run(self):
        for build in self.builds:
            with self.subTest(" ".join(build)):
                test(self, PROGRAM.folder(*build) / "program")
    return run


def numbers_of(names):
    known = dict(re.findall(r"__NR_(\w+) (\d+)", SYSTEM_CALLS.read_text()))
    return [known[name] for name in names]


class Hazards:
    """For a class that has a puppet.Case's methods, and sets `source`, `builds` and `captures`."""

    def record_part(self, *words):
        return self.xcapctl("record", "--source", self.source, "--buffer", 8, "--", *words).stdout

    def begin(self, *words):
        self.xcapctl("start", "--source", self.source, *words)

    def end(self):
        self.xcapctl("stop")
        self.dump()

    @each_build
    def test_captures_come_and_go_under_running_threads(self, program):
        kept = int(self.run_command(program, "recapture", self.captures).stdout)
        self.assertLess(kept, 10 * PAGES_PER_CAPTURE)
        self.dump()
        self.assertEqual(+Counter(self.calls()), {"counted": 100})

    @each_build
    def test_child_of_vfork_is_itself(self, program):
        parent = int(self.record_part(program, "vforks", 60))
        self.assertEqual(self.calls()["borrow"], 60)
        own = self.calls("--pid", parent)
        self.assertEqual((own["counted"], own.get("borrow", 0)), (60, 0))

    def test_thousands_of_short_threads_fit_a_small_buffer(self):
        self.begin(4)
        for build in self.builds:
            self.run_command(PROGRAM.folder(*build) / "program", "threads",
                             2000 // len(self.builds))
        self.end()
        self.check_report(self.json("report"), "calls: ->brief=2000 brief>counted=2000")

    def test_low_half_of_the_clock_wraps(self):
        # 32 bits last for 4.3 s at 1 GHz, and for less on any TSC.
        jobs = [f"{shlex.quote(str(PROGRAM.folder(*build) / 'program'))} wrap 4500 &"
                for build in self.builds]
        output = self.record_part("sh", "-c", " ".join([*jobs, "wait"]))
        planted = f"calls: ->silence=1 *>doze=90\nleast: silence={4500 * xcap.MS} " \
                  f"doze={4500 * xcap.MS}\n"
        self.check_report(self.json("report"), planted * len(jobs) + output)

    @each_build
    def test_single_stepping_ends_and_its_losses_are_counted(self, program):
        signals = int(self.record_part(program, "single_step", 2))
        info = self.json("info")
        self.assertEqual(info["records"]["enter"] + info["records"]["exit"] + info["lost_events"],
                         2 * (signals + 4))

    def run_confined(self, program, allowed, **options):
        """Through two captures, of which the second is dumped."""
        process = self.launch(program, "confined", *numbers_of(allowed), **options)
        self.reached(process)
        self.begin("--ring", 1)
        self.resume(process)
        self.reached(process)
        self.xcapctl("stop")
        self.begin(1)
        self.resume(process)
        self.finish(process)
        self.end()

    @each_build
    def test_manual_lists_the_system_calls(self, program):
        listed = re.search(r"^## Seccomp.*?\n\n((?:    [^\n]*\n)+)", MANUAL.read_text(),
                           re.M | re.S)[1].split()
        self.run_confined(program, [*OWN_CALLS, *listed])
        self.assertEqual(self.calls()["counted"], 5001)

    def test_disabled_library_makes_no_system_call(self):
        self.run_confined(PROGRAM.folder(*self.builds[0]) / "program", OWN_CALLS,
                          env={**os.environ, "XCAP_DISABLE": "1"})
        self.assertEqual(self.calls(), {})
