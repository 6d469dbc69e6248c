#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Where `xcapctl view` writes, and what it leaves when it fails."""
import os
import pty
import resource

from format.story import Story
from lib import tap, xcap


class Command(xcap.Case):
    def setUp(self):
        super().setUp()
        story = Story()
        story.thread(100, "game").work(xcap.MS, "frame")
        story.write(self.dir / "trace.bin")
        self.page = self.dir / "trace.html"

    def test_to_a_file_and_to_a_pipe(self):
        self.assertIn("wrote trace.html", self.xcapctl("view").stderr)
        done = self.xcapctl("view", self.dir / "trace.bin", "-o", "-")
        self.assertEqual((done.stdout, done.stderr), (self.page.read_text(), ""))
        self.assertNotIn(str(self.dir), done.stdout)
        with open(self.dir / "trace.bin") as trace:
            self.assertIn('"name": "frame"', self.xcapctl("view", "-", "-o-", stdin=trace).stdout)

    def test_a_failed_run_destroys_nothing(self):
        def limit_files():
            resource.setrlimit(resource.RLIMIT_FSIZE, (10000, 10000))

        self.page.write_text("the old page")
        (self.dir / "junk").write_text("no trace")
        trace = (self.dir / "trace.bin").read_bytes()
        for words, status, phrase, options in (
                (["junk"], 1, "junk", {}),
                (["--slow", "fram"], 1, "did you mean 'frame'", {}),
                (["--bars", "0"], 2, "--bars", {}),
                (["-o", "./trace.bin"], 2, "the trace itself", {}),
                (["-o", "/dev/full"], 1, "No space left", {}),
                ([], 1, "File too large", {"preexec_fn": limit_files})):
            with self.subTest(phrase):
                self.assertIn(phrase, self.xcapctl("view", *words, status=status, **options).stderr)
                self.assertCountEqual(os.listdir(self.dir), ["junk", "trace.bin", "trace.html"])
                self.assertEqual(self.page.read_text(), "the old page")
                self.assertEqual((self.dir / "trace.bin").read_bytes(), trace)

    def test_a_terminal_is_refused(self):
        for end in (ends := pty.openpty()):
            self.addCleanup(os.close, end)
        self.assertIn("terminal", self.xcapctl("view", "-o", "-", stdout=ends[1], status=2).stderr)

    def test_a_named_function_is_listed_though_none_stands_out(self):
        self.assertIn('"slow": []', self.xcapctl("view", "-o", "-").stdout)
        self.assertIn('"duration": 1000000', self.xcapctl("view", "--slow=frame", "-o-").stdout)


tap.main()
