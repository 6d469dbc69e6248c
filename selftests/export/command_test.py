#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""xcapctl export: where it writes, what it refuses, and what it says."""
import contextlib
import os
import resource
import time

from export import exporting
from export.exporting import FORMATS
from lib import tap


class Command(exporting.Case):
    def setUp(self):
        super().setUp()
        self.tell(exporting.game())

    def files(self):
        return {path.name: path.read_bytes() for path in self.dir.iterdir()}

    def test_mistakes(self):
        for words, message in (([], "--format is missing.*perfetto"),
                               (["--format", "svg"], "no format 'svg'.*callgrind"),
                               (["--format", "pprof", "--min-duration", "1ms"], "for perfetto"),
                               (["--format", "chrome", "--min-duration", "brief"], "time such as"),
                               (["--format", "chrome", "a", "b"], "unexpected argument 'b'")):
            with self.subTest(words):
                self.assert_one_line(self.xcapctl("export", *words, status=2), message)

    def test_pipes_get_the_same_bytes(self):
        trace = (self.dir / "trace.bin").read_bytes()
        for name in FORMATS:
            with self.subTest(name):
                done = self.xcapctl("export", "--format", name, "-", input=trace, errors=None)
                self.assertEqual(done.stdout, self.export(name).read_bytes())

    def test_no_binary_on_a_terminal(self):
        for name in "perfetto", "pprof":
            self.assertRegex(self.screen("export", "--format", name, status=1),
                             r"\Axcapctl: .*not for a terminal.*-o.*\n\Z")
        self.assertIn("main;frame;load 10002\n", self.screen("export", "--format", "folded"))

    def test_an_existing_file_is_kept(self):
        (self.dir / "folded").write_text("earlier")
        self.export("folded")
        self.assertEqual(self.files()["folded.old"], b"earlier")

    def test_a_failure_changes_nothing(self):
        (self.dir / "out").write_text("earlier")
        before = self.files()
        for name in FORMATS:
            with self.subTest(name):
                done = self.xcapctl(
                    "export", "--format", name, "-o", "out", status=1,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (16, 16)))
                self.assert_one_line(done, "can't write out: File too large")
        self.xcapctl("export", "--format", "folded", "missing.bin", "-o", "out", status=1)
        self.assertEqual(self.files(), before)

    def test_the_trace_is_never_written_over(self):
        (self.dir / "link").symlink_to("trace.bin")
        (self.dir / "run").write_text("newer")
        (self.dir / "run.old").write_bytes((self.dir / "trace.bin").read_bytes())
        before = self.files()
        with open(self.dir / "trace.bin", "a") as trace:
            for words, options in ((["-o", "./trace.bin"], {}), (["-o", "link"], {}),
                                   (["run.old", "-o", "run"], {}), ([], {"stdout": trace})):
                done = self.xcapctl("export", "--format", "folded", *words, status=1, **options)
                self.assert_one_line(done, "would destroy the trace")
        self.assertEqual(self.files(), before)

    def test_says_what_is_missing(self):
        whole = (self.dir / "trace.bin").read_bytes()
        (self.dir / "cut.bin").write_bytes(whole[:len(whole) * 2 // 3])
        for name in FORMATS:
            with self.subTest(name):
                self.export(name, "--pid", 5)
                self.assertIn("the export is empty", self.said)
                self.export(name, "cut.bin")
                self.assertIn("cut short", self.said)

    def test_large_trace(self):
        self.record("calls", 5_100_000, flags=("--source", "none", "--buffer", 256))
        small = resource.RLIMIT_DATA, (96 << 20, 96 << 20)
        for name in "perfetto", "chrome":
            done = self.xcapctl("export", "--format", name, "-o", "/dev/null",
                                preexec_fn=lambda: resource.setrlimit(*small))
            self.assert_one_line(done, "has 5,100,002 slices.*--min-duration")
        self.export("perfetto", "--min-duration", "1ms")
        self.assertEqual(self.said, "")

    def test_progress_only_on_a_terminal(self):
        self.record("calls", 100_000)
        os.mkfifo(self.dir / "pipe")
        process, terminal = self.on_terminal("xcapctl", "export", "--format=chrome", "-o", "pipe")
        with open(self.dir / "pipe", "rb") as pipe:
            # Once it has begun to write, it is held up until a bar is due.
            pipe.read(1)
            time.sleep(0.2)
            pipe.read()
        shown = b""
        with contextlib.suppress(OSError):
            while part := terminal.read(4096):
                shown += part
        self.assertEqual(process.wait(), 0)
        self.assertRegex(shown.decode(), r"\A(\r\[#* *\] +\d+%)+\r +\r\Z")
        self.export("chrome")
        self.assertEqual(self.said, "")


tap.main()
