#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
# kernels: 6.1 6.12 6.12-rt hpet
"""The main job with the module, on every kernel and clock. module_test.py has the rest."""
import os
from pathlib import Path

from lib import module, tap
from lib.module import STATES, TASKLET
from lib.puppet import PUPPET
from lib.xcap import MS

CLOCK = Path("/sys/devices/system/clocksource/clocksource0/current_clocksource")
SCRIPT = ("calls", 1000, "cpu", "sleep", 50, "cpu", "rival", 100, "poke", TASKLET, 20000)


class MainJob(module.Case):
    def check_trace(self, output):
        cpu_before, slept, cpu_after, least_waiting, kept_waiting = map(int, output.split())
        functions = self.functions()
        self.assertEqual({name: function["calls"] for name, function in functions.items()},
                         {"main": 1, "work": 1, "leaf": 1000, "nap": 1, "spin": 2, "poke": 1})
        for function in functions.values():
            self.assertEqual(sum(function[state] for state in STATES), function["total_ns"])
            self.assert_has(function, exact=True, incomplete_calls=0, module="puppet")

        # The timer is set before the thread leaves its CPU, which a busy host can make take long.
        self.assertGreater(functions["nap"]["blocked_ns"],
                           min(40 * MS, 49 * MS - (cpu_after - cpu_before)))
        self.assertTrue(49.9 * MS < functions["nap"]["total_ns"] < slept * 1.01, functions["nap"])
        self.assertGreater(least_waiting, 30 * MS)
        self.assertGreater(functions["spin"]["preempted_ns"], least_waiting * 0.7)
        self.assertLess(functions["spin"]["preempted_ns"], kept_waiting * 1.3)
        self.assertLess(functions["spin"]["blocked_ns"], kept_waiting / 10)
        # On PREEMPT_RT another thread can take the CPU from a tasklet.
        poke = functions["poke"]
        self.assertGreater(poke["interrupt_ns"] + poke["preempted_ns"], 19.9 * MS)
        self.assertGreater(poke["interrupt_ns"], 10 * MS)

        events = self.xcapctl("events").stdout
        self.assertRegex(events, r"tasklet-begin xcap_test_tasklet\b")
        self.assertRegex(events, r"switch from=puppet:\d+ preempted to=rival:\d+")
        info = self.json("info")
        self.assert_has(info, source="kmod", lost_events=0, complete=True, not_recorded=[],
                        clock="tsc" if CLOCK.read_text() == "tsc\n" else "monotonic")
        return info

    def test_start_comment_stop_dump_report(self):
        self.insmod_helper()
        self.addCleanup(self.run_command, "rmmod", "xcap")
        os.symlink(PUPPET, self.dir / "puppet")
        done = self.run_command("sh", "-ec", """
            insmod "$XCAP_KO"; xcapctl start 32; ./puppet "$@"; xcapctl comment "level 2"
            xcapctl stop; xcapctl dump > trace.bin; xcapctl report trace.bin > report""",
                                "sh", *SCRIPT)
        self.assertEqual(done.stderr, "")
        self.assertRegex((self.dir / "report").read_text(),
                         r"running +preempted +blocked +interrupt +function\n.* main\n")
        info = self.check_trace(done.stdout)
        self.assert_has(info, cache="wc", end_reason="stop")
        self.assertEqual([comment["text"] for comment in info["comments"]], ["level 2"])

    def test_record(self):
        self.insmod_helper()
        self.insmod()
        done = self.record(*SCRIPT, flags=("--buffer", 4))
        self.assertEqual(done.stderr, "")
        self.assert_has(self.check_trace(done.stdout), cache="wb", end_reason="exit")

    def test_bare_ioctl_turns_on_running_programs(self):
        self.insmod()
        other = self.launch(PUPPET, "calls", 1, "wait", "calls", 20, "wait", "calls", 300)
        pid = self.reached(other)
        self.assertEqual(self.puppet("calls", 4000, "ioctl", "start", "calls", 500,
                                     "ioctl", "comment"), [0, 0])
        self.resume(other)
        self.reached(other)
        self.assertEqual(self.puppet("ioctl", "stop", "calls", 6000), [0])
        self.finish(other)
        self.dump()
        self.assertEqual(self.calls()["leaf"], 520)
        self.assertEqual(self.calls("--pid", pid)["leaf"], 20)
        self.assertEqual(self.comments(), [(7, "level 2")])


tap.main()
