#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""record -p"""
import os
import subprocess

from lib import live, tap, xcap
from lib.puppet import PUPPET

STORY = ("calls", 5, "wait", "calls", 700, "wait", "calls", 30, "wait")
CONTAIN = 'mount -t tmpfs tmpfs /dev/shm && exec "$@"'


class Running(live.Case):
    def test_ctrl_c_ends_it_and_another_can_follow(self):
        process, pid = self.waiting(PUPPET, *STORY)
        for calls in (700, 30):
            recorder = self.follow(pid)
            self.step(process)
            self.assertEqual(self.interrupt(recorder), "")
            self.assertEqual(self.calls()["leaf"], calls)
            self.assert_has(self.json("info"), end_reason="stop", complete=True, lost_events=0)
        self.assertIn("calls 700", self.json("info")["command"])
        self.finish(process)

    def test_the_exit_ends_it_and_children_stay_out(self):
        process, pid = self.waiting(PUPPET, "wait", "calls", 40, "forks", 2, "exit", 3)
        recorder = self.follow(pid)
        self.resume(process)
        self.finish(recorder)
        self.assertEqual(self.calls()["leaf"], 40)
        self.assert_has(self.json("info"), end_reason="exit", threads=1)

    def test_the_duration_ends_it(self):
        _, pid = self.waiting(PUPPET, "wait")
        self.assert_one_line(self.xcapctl("record", "--buffer", 2, "-p", pid, "--duration", "80ms"),
                             "made no call")
        self.assertGreaterEqual(self.json("info")["duration_ns"], 79 * xcap.MS)

    def test_it_goes_beside_other_captures(self):
        self.xcapctl("start", 4, "--source", "none")
        self.addCleanup(self.xcapctl, "stop")
        (one, one_pid), (two, two_pid) = (self.waiting(PUPPET, *STORY) for _ in range(2))
        recorders = self.follow(one_pid, output="1.bin"), self.follow(two_pid, output="2.bin")
        for process in (one, two, two):
            self.step(process)
        for recorder in recorders:
            self.interrupt(recorder)
        self.step(one)
        self.dump()
        self.assertEqual([self.calls(name)["leaf"] for name in ("1.bin", "2.bin", "trace.bin")],
                         [700, 730, 5 + 5 + 30])

    def refused(self, pid, pattern, **options):
        self.assert_one_line(self.xcapctl("record", "-o", "no.bin", "-p", pid, status=125,
                                          **options), pattern)
        self.assertFalse((self.dir / "no.bin").exists())

    def test_it_says_why_it_cannot(self):
        plain = self.launch("sh", "-c", "echo 0; read line")
        self.reached(plain)
        self.refused(plain.pid, "has no probes")
        self.refused(self.waiting(PUPPET, "wait", env={"XCAP_DISABLE": "1"})[1], "are off")
        self.finish(plain, 1)
        self.refused(plain.pid, "no process")
        for words in (("-p", 1, "true"), ("--duration", "1s", "true"), ("-p", 1, "--duration", 5)):
            self.xcapctl("record", *words, status=2)

    def test_a_process_of_another_capture_is_refused(self):
        command, pid = self.waiting("xcapctl", "record", "--buffer", 2, "--", PUPPET, *STORY)
        self.refused(pid, "another capture")
        self.finish(command)
        self.assertEqual(self.calls()["leaf"], 735)
        pid = self.waiting(PUPPET, "wait")[1]
        self.follow(pid)
        self.refused(pid, "another capture")

    def assert_records(self, process, pid):
        recorder = self.follow(pid)
        self.step(process)
        self.assertEqual(self.interrupt(recorder), "")
        self.assertEqual(self.calls()["leaf"], 700)
        self.assertEqual([path.name for path in (self.dir / f"/proc/{pid}/root/dev/shm").glob(
            "xcap-*/" + "[0-9a-f]" * 8 + "*") if path.stat().st_size > 8 << 20], [])

    def test_root_records_another_user_but_not_the_reverse(self):
        nobody = self.nobody()
        self.assert_records(*self.waiting("./puppet", *STORY, **nobody))
        self.refused(self.waiting(PUPPET, "wait")[1], "not permitted", **nobody)

    def contained(self, flags, program, **options):
        unshare = ["unshare", "--mount", "--pid", "--fork", *flags]
        if subprocess.run([*unshare, "true"], stderr=subprocess.DEVNULL, **options).returncode:
            self.skipTest("this machine allows no such namespaces")
        process, pid = self.waiting(*unshare, "sh", "-c", CONTAIN, "sh", program, *STORY, **options)
        self.assertEqual(pid, 1)
        self.assert_records(process, self.only_child(process.pid))

    def test_root_reaches_a_container(self):
        if os.geteuid():
            self.skipTest("this takes root")
        self.contained(["--mount-proc"], PUPPET)

    def test_root_reaches_a_user_namespace(self):
        self.contained(["--map-root-user"], "./puppet", **self.nobody())


if __name__ == "__main__":
    tap.main()
