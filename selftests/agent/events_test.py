#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""What plug-ins are told, whether the agent was preloaded or patches itself in."""
import os
import re
import signal

from agent import live
from agent.live import BUILT
from lib import tap, xcap

JEMALLOC = "/usr/lib/x86_64-linux-gnu/libjemalloc.so.2"
MALLOC, CALLOC, ALIGNED, REALLOC, KEPT, NEW, NEW_ARRAY = range(7)
# How each of the subject's blocks is allocated, and how it is given back.
BLOCKS = [(MALLOC, MALLOC), (CALLOC, MALLOC), *[(ALIGNED, MALLOC)] * 4, (MALLOC, REALLOC),
          (REALLOC, REALLOC), (REALLOC, MALLOC), *[(NEW, NEW), (NEW_ARRAY, NEW_ARRAY)] * 3,
          (MALLOC, REALLOC)]
NAIVE_REALLOC = """
#include <malloc.h>
#include <string.h>
void *realloc(void *old, size_t bytes)
{
    size_t had = malloc_usable_size(old);
    void *block = malloc(bytes);

    if (block) {
        memcpy(block, old, had < bytes ? had : bytes);
        free(old);
    }
    return block;
}
"""


class Case(live.Case):
    def each_way(self, *events, words="", **variables):
        """Yields a subject and its log for each way in which a plug-in can get there."""
        log = self.log(*events, words=words)
        yield self.under_run(log.option, env={**os.environ, **variables}), log
        for program in ("probed", "fixed"):
            log, subject = self.log(*events, words=words), self.alone(program, **variables)
            # So that the loader has bound the calls.
            for order in ("allocate", "throw", "threads", "start"):
                subject.do(order)
            self.attach(subject, log)
            yield subject, log


class Memory(Case):
    def check_family(self, **variables):
        for subject, log in self.each_way("allocation", "deallocation", **variables):
            before = len(log.lines())
            self.assertEqual(subject.do("allocate"), 1)
            told = [line for line in log.lines()[before:] if line[1] in subject.printed]
            for number, (block, (taken, given)) in enumerate(zip(subject.printed, BLOCKS)):
                allocation, deallocation, *told = told
                size = int(allocation.pop(3))
                # libstdc++ rounds an aligned new up.
                self.assertIn(size - 100000 - number, range(256 if number in (13, 14) else 1))
                self.assertEqual(allocation,
                                 ["allocation", block, str(taken), "planted_allocations", "1"])
                self.assertEqual(deallocation, ["deallocation", block, str(given)])
            self.assertEqual([line[2] for line in told], [str(KEPT), str(MALLOC)])

    def test_over_glibc(self):
        self.check_family()

    def test_over_jemalloc(self):
        self.check_family(LD_PRELOAD=JEMALLOC)

    def test_over_a_realloc_that_calls_malloc(self):
        self.run_command("gcc", "-shared", "-fPIC", "-fno-builtin", "-xc", "-", "-o", "naive.so",
                         input=NAIVE_REALLOC)
        self.check_family(LD_PRELOAD=str(self.dir / "naive.so"))

    def test_in_the_constructor_of_a_later_library(self):
        for subject, log in self.each_way("allocation", "module_load"):
            subject.do("load")
            self.assertEqual(log.lines()[-2], ["module_load", "liblibrary.so", "0"])
            self.assertEqual(log.lines()[-1][3:5], ["200001", "planted_in_library"])


class Events(Case):
    def test_three_plugins_see_one_exception_and_leave(self):
        logs = [self.log("exception", words="quit") for _ in range(3)]
        subject = self.under_run(logs[0].option, logs[1].option)
        self.attach(subject, logs[2])
        self.assertEqual([subject.do("throw", 7), subject.do("throw", 8)], [7, 8])
        live.until(lambda: not self.plugins(subject.pid))
        for log in logs:
            self.assertEqual(log.lines()[1:], [["exception", "i", "7"], ["detach", live.BY_ITSELF]])
        self.assertNotIn("witness.so", subject.maps())

    def test_exceptions(self):
        for subject, log in self.each_way("exception"):
            self.assertEqual(subject.do("throw", 3), 3)
            self.assertEqual(log.lines()[1:], [["exception", "i", "3"]])

    def test_threads(self):
        for subject, log in self.each_way("thread_start", "thread_exit"):
            subject.do("threads")
            for tid in subject.printed:
                self.assertEqual([line for line in log.lines() if line[1] == tid],
                                 [["thread_start", tid, "0", "1"], ["thread_exit", tid, "0", "1"]])

    def test_modules(self):
        for subject, log in self.each_way("module_load", "module_unload"):
            for order in ("load", "unload") * 2:
                subject.do(order)
            self.assertEqual([line[0] for line in log.lines() if line[1] == "liblibrary.so"],
                             ["module_load", "module_unload"] * 2)

    def test_a_late_one_is_told_what_exists(self):
        subject = self.under_run()
        held = str(subject.do("hold"))
        for _ in range(2):
            log = self.log("thread_start", "thread_exit", "module_load")
            self.attach(subject, log)
            self.assertCountEqual([line[1] for line in log.lines("thread_start")],
                                  [str(subject.pid), held])
            code = re.findall(r" r-xp .* (/\S+)", subject.maps())
            self.assertEqual(len(log.lines("module_load")), len(code) + 1)
            self.assertLessEqual({"plain", "libc.so.6", "linux-vdso.so.1"},
                                 {line[1] for line in log.lines("module_load")})
            self.detach(subject)
        log = self.log("thread_exit")
        self.attach(subject, log)
        subject.do("release")
        self.assertEqual(log.wait("thread_exit"), [["thread_exit", held, "1", "0"]])

    def test_changing_the_mask(self):
        log = self.log("comment", words="switch")
        subject = self.under_run(log.option, program="probed")
        subject.do("throw", 1)
        subject.do("comment", 1 << 40)
        subject.do("comment", live.mask("exception", "enter"))
        subject.do("comment", 0)
        subject.do("throw", 2)
        self.assertEqual(log.lines("mask", "exception"),
                         [["mask", "-22"], ["mask", "0"], ["exception", "i", "2"]])
        live.until(lambda: subject.do("call", 1) and log.lines("enter"))

    def test_a_jump_out_of_a_callback(self):
        log = self.log("comment", words="stick")
        subject = self.under_run(log.option)
        subject.send("escape", 1)
        log.wait("comment")
        os.kill(subject.pid, signal.SIGUSR1)
        self.assertEqual(subject.answer(), 1)
        log.go()
        subject.do("comment", 2)
        self.assertEqual([line[1] for line in log.lines("comment")], ["1", "2"])
        self.detach(subject)

    def test_captures_comments_and_counters(self):
        log = self.log("capture_start", "capture_stop", "comment", words="relay")
        subject = self.under_run(log.option)
        self.start(8)
        started, = log.wait("capture_start")
        subject.do("comment", 5)
        self.xcapctl("stop")
        self.assertEqual(log.wait("capture_stop"), [["capture_stop", started[1]]])
        self.assertEqual(log.lines("comment"), [["comment", "5", "hello"]])
        self.xcapctl("dump", "-o", "trace.bin")
        self.assertEqual([(comment["value"], comment["text"])
                          for comment in self.json("info")["comments"]],
                         [(5, "hello"), (6, "relayed")])
        self.assertRegex(self.xcapctl("events").stdout,
                         rf"{subject.pid}.* counter +value=-5 depth\n")


class Calls(Case):
    def tables(self):
        tables = re.split(r"# calls in process \d+\n", (self.dir / "calls").read_text())[1:]
        return [{name: int(calls) for calls, name, _ in (line.split("\t") for line in
                                                         table.splitlines())} for table in tables]

    def test_entry_and_exit(self):
        log = self.log("enter", "exit")
        subject = self.alone(XCAP_AGENT="1")
        subject.do("call", 5)
        self.attach(subject, log)
        subject.do("call", 2)
        self.detach(subject)
        subject.do("call", 5)
        self.assertEqual([line[:2] for line in log.lines("enter", "exit")],
                         [["enter", "planted_caller"],
                          *[["enter", "planted_leaf"], ["exit", "planted_leaf"]] * 2,
                          ["exit", "planted_caller"]])
        self.assertEqual(log.lines("enter")[1][2], "planted_caller")

    def test_registers_and_errno_are_kept(self):
        log = self.log("enter", "exit", words="wreck")
        subject = self.under_run(log.option, program="probed")
        self.assertEqual(subject.do("arithmetic"), 1)
        self.detach(subject)
        self.assertGreaterEqual(int(log.lines("wrecked")[0][1]), 6)

    def test_count_at_exit(self):
        subject = self.under_run("--plugin", "count=calls", program="probed")
        subject.do("threads", 100000)
        for order in ("load", "unload") * 2:
            subject.do(order)
        subject.finish()
        table, = self.tables()
        self.assertEqual([table[name] for name in ("planted_leaf", "planted_caller", "main",
                                                   "planted_in_library", "run_threads(long)")],
                         [300000, 3, 1, 2, 1])

    def test_count_in_signal_handlers(self):
        subject = self.under_run("--plugin", "count=calls", program="probed")
        signals = subject.do("storm", 2000)
        self.detach(subject, "count")
        table, = self.tables()
        self.assertEqual([table["planted_handler"], table["planted_leaf"]],
                         [signals, int(subject.printed[0])])

    def test_count_starts_anew_in_a_child(self):
        subject = self.under_run("--plugin", "count=calls", program="probed")
        for order, argument in (("call", 3), ("fork", 0), ("call", 4), ("exit", 0), ("call", 5)):
            subject.do(order, argument)
        subject.finish()
        self.assertEqual([table["planted_leaf"] for table in self.tables()], [4, 8])

    def test_count_beside_a_capture(self):
        subject = live.Subject(self, ["xcapctl", "record", "--source", "none", "--", "env",
                                      "XCAP_AGENT=1", BUILT / "probed"])
        subject.do("call", 10)
        self.xcapctl("attach", subject.pid, "count", "--data", "calls")
        subject.do("call", 20000)
        self.detach(subject, "count")
        subject.do("call", 30000)
        subject.finish()
        self.assertEqual(self.tables()[0]["planted_leaf"], 20000)
        self.assertEqual(self.functions()["planted_leaf"]["calls"], 50010)

    def test_count_with_clang(self):
        source = '__attribute__((noinline)) void f() { __asm__(""); } int main() { f(); f(); }'
        self.run_command("xcap-cc", "clang", "-O2", "-xc", "-", "-o", "app", input=source)
        self.assertIn("\n2\tf\tapp\n1\tmain\tapp\n",
                      self.xcapctl("run", "--plugin", "count", "./app").stderr)


class Manual(Case):
    def test_the_example(self):
        page = (xcap.ROOT / "Documentation/plugins.md").read_text()
        (self.dir / "big.c").write_text(re.search(r"(?s)```c\n(.*?)```", page)[1])
        self.run_command("gcc", "-Wall", "-Werror", "-shared", "-fPIC", "-I",
                         xcap.BUILD / "include", "big.c", "-o", "big.so")
        done = self.xcapctl("run", "--plugin", "./big.so=100010", BUILT / "plain",
                            input="allocate 0\n")
        # Six, and the block that realloc() kept.
        self.assertEqual(done.stderr, "7 blocks of 100010 bytes or more\n")


class Cycles(Case):
    def cycle(self, sanitizer):
        folder = BUILT / sanitizer
        variables = {"ASAN_OPTIONS": "verify_asan_link_order=0", "TSAN_OPTIONS": "halt_on_error=1",
                     "LD_PRELOAD": str(folder / "libxcap.so.1")} if sanitizer != "none" else {}
        words = [f"{name}={value}" for name, value in variables.items()]
        # Old sanitizers fail to start under the widest randomization of addresses.
        done = self.run_command("setarch", "-R", "env", *words, folder / "cycles",
                                folder / "sentry.so", 1000, timeout=600)
        self.assertEqual((done.stdout, done.stderr), ("1000\n", ""))

    def test_plain(self):
        self.cycle("none")

    def test_under_address_sanitizer(self):
        self.cycle("address")

    def test_under_thread_sanitizer(self):
        self.cycle("thread")


if __name__ == "__main__":
    tap.main()
