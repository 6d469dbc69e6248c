#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""The commands that show values, select by them and group by them."""
import re

from args import recording
from args.recording import COMPILED, build, options
from export import processor
from lib import tap
from lib.xcap import MS


# descend(2) calls itself twice, forward() ends in a jump, and job() is suspended for 20 ms.
NESTED = """
#include <ucontext.h>
#include <unistd.h>
#define KEPT __attribute__((noipa))
KEPT void rest(int ms) { usleep(1000 * ms); __asm__ volatile(""); }
KEPT void forward(int ms) { rest(ms); }
KEPT int descend(int depth) { return depth ? descend(depth - 1) ^ getpid() : 0; }
static ucontext_t home, away;
static char stack[65536];
KEPT int job(int ms) { return swapcontext(&away, &home) + ms; }
int main(void)
{
    forward(1), forward(20), descend(2), getcontext(&away);
    away.uc_stack = (stack_t){ stack, 0, sizeof(stack) }, away.uc_link = &home;
    makecontext(&away, (void (*)(void))job, 1, 20);
    return swapcontext(&home, &away) || usleep(20000) || swapcontext(&home, &away);
}
"""


class Nested(recording.Case):
    def setUp(self):
        super().setUp()
        (self.dir / "app.c").write_text(NESTED)
        self.run_command("xcap-cc", "gcc", "-g", "-O2", "app.c", "-o", "app")

    def test_by_times_a_call_through_a_tail_call_or_a_suspension(self):
        self.run_recorded(options(COMPILED, "forward", "job"), "./app")
        for name in "forward", "job":
            totals = {group["value"]: group["total_ns"]
                      for group in self.json("report", name, "--by", "ms")["groups"]}
            self.assertGreater(totals[20], 20 * MS, name)

    def test_by_says_when_its_totals_overlap(self):
        self.run_recorded(options(COMPILED, "descend", "rest"), "./app")
        self.assertIn("recursive", self.xcapctl("report", "descend", "--by", "depth").stdout)
        self.assertNotIn("recursive", self.xcapctl("report", "rest", "--by", "ms").stdout)

    def test_a_filter_that_names_the_same_function_is_not_called_unused(self):
        done = self.run_recorded(["--only", "descend", *options(COMPILED, "descend")], "./app")
        self.assertNotIn("matches no function", done.stderr)
        self.assertEqual(self.calls(), {"descend": 3})


class Reading(recording.Case):
    def setUp(self):
        super().setUp()
        self.run_recorded([*options(COMPILED, "serve"), "--string-limit", 5],
                          build("server.c", "gcc", COMPILED), "serve")

    def slow(self, *conditions):
        words = [word for condition in conditions for word in ("--where", condition)]
        calls = self.json("slow", "serve", "-n", 30, *words)["calls"]
        return {call["index"]: call for call in calls}

    def test_slow(self):
        calls = self.slow()
        self.assert_has(calls[21], args={"key": "commo...", "delay_ms": 40, "$retval": 41},
                        args_cut=["key"])
        self.assert_has(calls[20], args={"key": "rare", "delay_ms": 20, "$retval": 21}, args_cut=[])
        self.assertRegex(self.xcapctl("slow", "serve", "-n", 30).stdout,
                         r'\n#21 took .*\n +args +key="commo"\.\.\. delay_ms=40 \$retval=41\n')

    def test_where(self):
        for conditions, wanted in ((["key=rare"], {0, 4, 8, 12, 16, 20}), (["key=null"], {22}),
                                   (['key="rare"', "delay_ms=0x14"], {20}), (["$retval=41"], {21}),
                                   (["key=commo"], set()), (["delay_ms=-20"], set())):
            self.assertEqual(set(self.slow(*conditions)), wanted, conditions)

    def test_by(self):
        groups = self.json("report", "serve", "--by", "key", "--sort", "calls")["groups"]
        self.assertEqual([(group["value"], group["calls"]) for group in groups],
                         [("commo...", 16), ("rare", 6), (None, 1)])
        rare = sorted(call["duration_ns"] for call in self.slow("key=rare").values())
        self.assert_has(groups[1], total_ns=sum(rare), min_ns=rare[0], max_ns=rare[-1])
        self.assert_near(groups[1]["p50_ns"], rare[2], 0.01)
        self.assertGreater(groups[1]["p99_ns"], 19 * MS)
        self.assertRegex(self.xcapctl("report", "serve", "trace.bin", "--by", "key").stdout,
                         r'\n +6 .* "rare"\n')
        self.assert_has(self.json("report", "main", "--by", "key"), groups=[],
                        calls_without_value=1)

    def test_a_name_that_is_not_there(self):
        for words in ("slow", "serve", "--where", "kee=1"), ("report", "serve", "--by", "kee"):
            self.assertRegex(self.xcapctl(*words, status=1).stderr,
                             r"no value called 'kee'; it has key, delay_ms, \$retval")
        for words in ("slow", "--where", "key=1"), ("slow", "serve", "--where", "key"), (
                "report", "--by", "key"):
            self.xcapctl(*words, status=2)

    def test_events(self):
        lines = re.findall(r"(?m)^ *\S+ +\d+ (\w+ (?:serve|\S+=\S+))",
                           self.xcapctl("events").stdout)
        self.assertEqual(lines[lines.index("enter serve"):][:5],
                         ["enter serve", 'argument key="rare"', "argument delay_ms=0",
                          "result $retval=1", "exit serve"])

    def test_perfetto(self):
        self.run_recorded(options(COMPILED, "reals", "integers e d:x16", "process $retval"),
                          build("values.c", "gcc", COMPILED, "-O2"))
        self.xcapctl("export", "--format", "perfetto", "-o", "export")
        query = processor.shared()
        query.load(self.dir / "export")
        self.assertEqual(
            query("select name, key, value_type, display_value from slice join args "
                  "using (arg_set_id) where key like 'debug.%' and key != 'debug.a' "
                  "and (name != 'reals' or key not like '%retval') order by ts, key"),
            [("integers", "debug.d", "pointer", "0xffff"), ("integers", "debug.e", "bool", "true"),
             ("reals", "debug.b", "int", "3"), ("reals", "debug.c", "real", "-2.5e+100"),
             *(("process", "debug.$retval", "string", text)
               for text in ("accepted", "null", "null"))])


tap.main()
