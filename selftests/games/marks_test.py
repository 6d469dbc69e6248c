#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Frames, zones and counters. selftests/programs/engine.c has the scenes."""
import json

from lib import sandbox, tap
from lib.xcap import BUILD, MS, PROGRAMS, ROOT

ENGINE = PROGRAMS / "engine"
SOURCE = ROOT / "selftests/programs/engine.c"
UNPROBED = (f"-I{BUILD}/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lxcap")
NAMESPACES = """
#include <dlfcn.h>
#include <xcap/xcap.h>
int main(void)
{
    XCAP_ZONE("out");
    void (*f)(void) = dlsym(dlmopen(LM_ID_NEWLM, "./inner.so", RTLD_NOW), "f");
    f();
    f();
}
"""
THROWER = """
#include <xcap/xcap.h>
volatile int sink;
__attribute__((noinline)) void after() { sink = 1; }
__attribute__((noinline)) void fail() { XCAP_ZONE("inner"); throw 1; }
int main()
{
    for (int i = 0; i < 10; i++) {
        XCAP_ZONE("outer");
        try { XCAP_ZONE("middle"); fail(); } catch (int) { after(); }
    }
}
"""


class Marks(sandbox.Case):
    def play(self, *words, program=ENGINE, flags=()):
        return self.xcapctl("record", *sandbox.with_defaults(flags, source="none", buffer=8), "--",
                            program, *words)

    def stacks(self):
        self.xcapctl("export", "--format", "folded", "-o", "folded")
        return {line.rpartition(" ")[0]
                for line in (self.dir / "folded").read_text().splitlines()}

    def test_zones_nest_among_calls_with_every_compiler(self):
        for compiler in (["gcc"], ["clang"], ["g++", "-xc++", "-fpermissive"],
                         ["gcc", "--xcap-probes=callcap"]):
            with self.subTest(compiler):
                self.run_command("xcap-cc", *compiler, "-O2", "-D_GNU_SOURCE", SOURCE, "-o", "app")
                self.play("frames", 30, program="./app")
                calls = {name.partition("(")[0]: count for name, count in self.calls().items()}
                self.assert_has(calls, physics=30, collide=30, touch=30, tick=31,
                                **{"narrow phase": 30})
                inner, = [stack for stack in self.stacks() if "touch" in stack]
                self.assertRegex(inner, r"main;(frames;)?physics;collide[^;]*;narrow phase;touch")
                self.assertTrue(self.functions()["physics"]["exact"])

    def test_an_export_does_not_ask_for_the_lines_of_a_mark(self):
        self.run_command("xcap-cc", "gcc", "-g", "-O2", "-D_GNU_SOURCE", SOURCE, "-o", "app")
        self.play("frames", 3, program="./app")
        done = self.xcapctl("export", "--format", "callgrind", "-o", "export")
        self.assertNotIn("no lines", done.stderr)

    def test_without_probes(self):
        self.run_command("gcc", "-O2", "-D_GNU_SOURCE", SOURCE, *UNPROBED, "-o", "app")
        self.play("frames", 50, program="./app")
        self.assertEqual(self.calls(), {"physics": 50, "narrow phase": 50, "tick": 51})
        call, = self.json("slow", "tick", "-n", 1)["calls"]
        self.assertEqual((call["index"], call["root"]["frames"]), (40, ["narrow phase", "physics"]))

    def test_in_a_patched_program(self):
        self.run_command("gcc", "-O2", "-D_GNU_SOURCE", SOURCE, *UNPROBED, "-o", "app")
        self.play("frames", 30, program="./app", flags=("--patch", "--only", "app"))
        self.assert_has(self.calls(), physics=30, collide=30, tick=31)

    def test_two_copies_of_libxcap_keep_their_zones_apart(self):
        (self.dir / "inner.c").write_text('#include <xcap/xcap.h>\nvoid f() { XCAP_ZONE("in"); }')
        (self.dir / "outer.c").write_text(NAMESPACES)
        self.run_command("xcap-cc", "gcc", "-shared", "-fPIC", "inner.c", "-o", "inner.so")
        self.run_command("xcap-cc", "gcc", "-D_GNU_SOURCE", "outer.c", "-o", "outer")
        self.xcapctl("record", "--", "./outer")
        self.assertEqual(self.calls(), {"main": 1, "out": 1, "f": 2, "in": 2})

    def test_an_exception_ends_zones(self):
        (self.dir / "app.cc").write_text(THROWER)
        for compiler in "g++", "clang++":
            with self.subTest(compiler):
                self.run_command("xcap-cc", compiler, "-O2", "app.cc", "-o", "app")
                self.play(program="./app")
                self.assert_has(self.calls(), outer=10, middle=10, inner=10)
                self.assertLessEqual({"main;outer;middle;fail();inner", "main;outer;after()"},
                                     self.stacks())

    def test_the_verdict_has_the_counter_that_stood_out(self):
        self.play("frames", 60)
        for name in "tick", "physics":
            call, = self.json("slow", name, "-n", 1)["calls"]
            self.assert_has(call, index=40)
            self.assertEqual(call["counters"],
                             [{"name": "entities", "value": 9000, "typical": 300}])
            self.assertGreater(call["duration_ns"], 400 * MS)
        self.assertIn("entities: 9,000, typically 300", self.xcapctl("slow", "tick").stdout)

    def test_a_snapshot_keeps_the_numbers(self):
        for name in "tick", "physics", "collide":
            with self.subTest(name):
                done = self.play("frames", 60, flags=("--trigger", f"{name}>390ms", "-o", name))
                self.assertIn(f"{name}.1: {name} took", done.stderr)
                self.assertEqual(self.json("slow", name, f"{name}.1")["calls"][0]["index"], 40)

    def test_numbers_go_on_when_the_ring_has_dropped_the_first_calls(self):
        self.play("frames", 25_000, flags=("--ring", "--buffer", 2))
        frames, calls = ({call["index"]: call
                          for call in self.json("slow", name, "-n", 10_000)["calls"]}
                         for name in ("tick", "collide"))
        self.assertGreater(min(frames), 10_000)
        self.assertGreater(len(frames.keys() & calls.keys()), 1000)
        for number in frames.keys() & calls.keys() - {min(frames)}:
            self.assertIn(calls[number]["start_ns"] - frames[number]["start_ns"],
                          range(frames[number]["duration_ns"]))

    def test_exports_carry_them(self):
        self.play("frames", 3)
        self.xcapctl("export", "--format", "chrome", "-o", "chrome")
        events = json.loads((self.dir / "chrome").read_text())["traceEvents"]
        self.assertEqual([list(event["args"].values()) for event in events
                          if event["ph"] == "C" and event["name"] == "frames so far"],
                         [[0], [1], [2]])
        self.assertLessEqual({"tick", "physics"}, {event.get("name") for event in events})

    def test_errors_with_and_without_a_capture(self):
        self.run_command(ENGINE, "errors")
        self.play("errors")


tap.main()
