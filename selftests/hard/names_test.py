#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Functions get their names from the very file that ran, or from none."""
import os
import re
import shutil

from hard import cases
from lib import sandbox, tap

SOURCE = """
#include <unistd.h>
static __attribute__((noinline)) void NAME(void) { __asm__ volatile(""); }
void twin(void);
int main(int argc, char **argv)
{
    if (argc > 1)
        unlink(argv[0]);
    NAME();
    NAME();
    twin();
    __asm__ volatile("");
}
"""
TWIN = """
static __attribute__((noinline)) void NAME(void) { __asm__ volatile("nop"); }
void twin(void) { NAME(); __asm__ volatile(""); }
"""
NAMED = [("first", 1), ("first", 2), ("main", 1), ("twin", 1)]
NO_ID = "-Wl,--build-id=none"
APP = "my äpp 名"


class Names(sandbox.Case):
    compiler = ("gcc", "-O2")

    def setUp(self):
        super().setUp()
        (self.dir / "main.c").write_text(SOURCE)
        (self.dir / "twin.c").write_text(TWIN)
        self.app = self.dir / APP
        self.store = self.dir / "dé bug"
        self.store.mkdir()

    def build(self, *flags, name="first", output=APP):
        """Every name gives the same addresses, so that the wrong file would fit."""
        self.run_command("xcap-cc", *self.compiler, f"-DNAME={name}", "-Wl,--build-id", *flags,
                         "main.c", "twin.c", "-o", output)

    def strip(self, to, *flags):
        to.parent.mkdir(parents=True, exist_ok=True)
        self.run_command("objcopy", "--only-keep-debug", self.app, to)
        self.run_command("objcopy", "-S", *flags, self.app)

    def record_app(self, *flags):
        self.xcapctl("record", "--source", "none", "--buffer", 1, *flags, "--", self.app)

    def capture_app(self, *words):
        self.start(1)
        self.run_command(self.app, *words)
        self.xcapctl("stop")

    def found(self, *words):
        functions = self.json("report", *words)["functions"]
        self.assertEqual({function["module"].removesuffix(" (deleted)") for function in functions},
                         {APP})
        return sorted((function["name"], function["calls"]) for function in functions)

    def assert_unnamed(self, *words):
        found = self.found(*words)
        self.assertEqual(sorted(calls for _, calls in found), [1, 1, 1, 2])
        for name, _ in found:
            self.assertRegex(name, rf"^{APP}\+0x[0-9a-f]+$")

    def test_trace_stands_alone(self):
        self.build()
        self.record_app()
        self.build(name="second")
        self.assertEqual(self.found(), NAMED)
        self.assertEqual({function["file"]: function["calls"] for function
                          in self.json("report")["functions"] if function["name"] == "first"},
                         {"main.c": 2, "twin.c": 1})

    def test_debug_dir_by_build_id(self):
        self.build()
        digits = re.search(r"Build ID: (\w+)", self.run_command("readelf", "-n", APP).stdout)[1]
        self.strip(self.store / f".build-id/{digits[:2]}/{digits[2:]}.debug")
        self.record_app("--debug-dir", self.store)
        self.assertEqual(self.found(), NAMED)

    def test_reading_later_with_only_the_debug_files(self):
        self.build(name="second", output=self.store / APP)
        self.build()
        self.strip(self.dir / "kept/deep down/any name")
        self.record_app()
        self.assertIn("--debug-dir", self.xcapctl("report").stdout)
        self.app.unlink()
        self.assert_unnamed("--debug-dir", self.store)
        self.assertEqual(self.found("--debug-dir", self.store, "--debug-dir", "kept"), NAMED)

    def test_stale_debuglink_is_not_believed(self):
        for flags in ((), (NO_ID,)):
            self.build(*flags)
            self.strip(self.dir / "app.dbg", "--add-gnu-debuglink=app.dbg")
            shutil.copy(self.dir / "app.dbg", self.store)
            self.build(*flags, name="second", output="app.dbg")
            self.record_app()
            self.assert_unnamed()
            self.record_app("--debug-dir", self.store)
            self.assertEqual(self.found(), NAMED)

    def test_exported_name_is_not_lent_to_its_neighbours(self):
        self.build("-rdynamic", "-s")
        self.record_app()
        self.assertEqual(sorted((name.partition("+")[0], calls) for name, calls in self.found()),
                         [("main", 1), (APP, 1), (APP, 2), ("twin", 1)])

    def test_rebuilt_before_the_dump(self):
        for flags in ((NO_ID,), ()):
            self.build(*flags)
            self.build(*flags, name="second", output="next")
            shutil.copy(self.app, self.store)
            self.capture_app()
            # In place, and with a later time even on a file system with a coarse clock.
            later = self.app.stat().st_mtime + 2
            shutil.copyfile(self.dir / "next", self.app)
            os.utime(self.app, (later, later))
            self.dump()
            self.assert_unnamed()
        self.xcapctl("dump", "--debug-dir", self.store, "-o", "trace.bin")
        self.assertEqual(self.found(), NAMED)

    def test_deleted_before_the_dump(self):
        self.build()
        self.capture_app("unlink")
        os.mkfifo(self.app)
        self.dump()
        self.assert_unnamed()

    def test_deleted_before_it_runs(self):
        self.build()
        shutil.copy(self.app, self.store)
        with open(self.app, "rb") as file:
            self.app.unlink()
            self.xcapctl("record", "--source", "none", "--debug-dir", self.store, "--",
                         f"/proc/{os.getpid()}/fd/{file.fileno()}")
        self.assertEqual(self.found(), NAMED)

    def test_two_builds_at_one_path(self):
        self.build()
        self.build(name="second", output="next")
        shutil.copy(self.app, self.store)
        self.xcapctl("record", "--source", "none", "--debug-dir", self.store, "--", "sh", "-c",
                     '"$0" && mv next "$0" && "$0"', self.app)
        self.assertEqual([found for found in self.found() if found[0] in ("first", "second")],
                         [("first", 1), ("first", 2), ("second", 1), ("second", 2)])


class NamesUnderClang(Names):
    compiler = ("clang", "-O0")


class Copies(cases.Case):
    def test_gcc_does_split_and_clone(self):
        folder = cases.Program(cases.SOURCES / "copies.c", "").folder("gcc", "-O2")
        symbols = self.run_command("nm", folder / "program").stdout
        for copy in ("split.part.0", "rare.cold", "narrowed.isra.0", "fixed.constprop.0"):
            self.assertIn(copy, symbols)


tap.main()
