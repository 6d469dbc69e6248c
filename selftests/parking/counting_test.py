#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""--count-below, on counted.c."""
import signal

from lib import live, tap
from lib.live import HOT, PARKING

ROUNDS = 300
CALLS = 1000 * ROUNDS
# The clock's low half wraps around within 4.3 s, even at 1 GHz.
SLEEPER = """
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>
#define PLAIN __attribute__((no_instrument_function))
static pthread_barrier_t turn;
static long (*loop)(long count);
__attribute__((noipa)) void leaf(void) {}
PLAIN void leaves(long count) { while (count--) leaf(); }
void *sleeper(void *calls)
{
    leaves(100000 + (long)calls);
    usleep(4400000);
    leaves(100000);
    return 0;
}
void *late(void *unused)
{
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    loop(1000);
    return 0;
}
int main(int argc, char **argv)
{
    pthread_t threads[9];
    pthread_barrier_init(&turn, 0, 2);
    leaves(100000);
    for (long i = 0; i < (argc > 1 ? 1 : 8); i++)
        pthread_create(&threads[i], 0, argc > 1 ? late : sleeper, (void *)i);
    if (argc > 1) {
        pthread_barrier_wait(&turn);
        loop = dlsym(dlopen(argv[1], RTLD_NOW), "library_loop");
        loop(300000);
        pthread_barrier_wait(&turn);
    }
    for (long i = 0; i < (argc > 1 ? 1 : 8); i++)
        pthread_join(threads[i], 0);
}
"""
# The last call of step() makes an untimed call, and then replaces that library.
SWAPPER = """
#include <dlfcn.h>
static void *library;
static long (*loop)(long count);
__attribute__((noipa)) void step(const char *next)
{
    loop(1);
    if (next && !dlclose(library))
        library = dlopen(next, RTLD_NOW);
    __asm__ volatile("");
}
int main(int argc, char **argv)
{
    library = dlopen(argv[1], RTLD_NOW);
    loop = dlsym(library, "library_loop");
    for (int i = 0; i < 100000; i++)
        step(0);
    step(argv[2]);
    return loop != dlsym(library, "library_loop");
}
"""
BUILDS = {"gcc": [], "clang": [], "plain": ["--patch", "--only", "counted-plain"]}


def callers(function):
    return {each["name"]: each["calls"] for each in function["callers"]}


class Counting(live.Case):
    def count(self, build, *words, flags=()):
        """Returns the time that the program has spun, and the signals that it has handled."""
        done = self.xcapctl("record", "--buffer", 256, "--count-below", "1us", *BUILDS[build],
                            *flags, "--", PARKING / f"counted-{build}", *words)
        return map(int, done.stdout.split())

    def test_counts_and_callers_are_exact_and_the_time_is_the_callers(self):
        for build in BUILDS:
            with self.subTest(build):
                spun, _ = self.count(build, ROUNDS)
                functions = self.functions()
                self.assert_has(functions["leaf"], calls=3 * CALLS, incomplete_calls=0, exact=True,
                                timed=False, p50_ns=None, max_ns=None)
                self.assertEqual(callers(functions["leaf"]), {"middle": 2 * CALLS, "stage": CALLS})
                self.assert_has(functions["middle"], calls=CALLS, timed=False)
                self.assert_has(functions["stage"], calls=ROUNDS, timed=True)
                self.assertGreaterEqual(functions["stage"]["min_ns"], 200_000)
                self.assertGreater(functions["stage"]["self_ns"], spun)
                self.assertEqual(sum(functions[name]["self_ns"]
                                     for name in ("stage", "middle", "leaf")),
                                 functions["stage"]["total_ns"])

    def test_most_calls_do_not_read_the_clock(self):
        self.count("gcc", ROUNDS)
        last = self.json("info")["duration_ns"]
        lines = self.xcapctl("events", "--from", last // 2).stdout.splitlines()
        times = [line.split()[0] for line in lines if " leaf " in line]
        self.assertGreater(len(times), 100 * len(set(times)))

    def test_calls_are_timed_again_while_the_collector_is_far_behind(self):
        process, pid = self.waiting(HOT, "wait", "leaves", 350_000, "wait")
        recorder = self.follow(pid, "--count-below", "1us", "--buffer", 16)
        self.suspend(recorder)
        self.step(process)
        recorder.send_signal(signal.SIGCONT)
        self.interrupt(recorder)
        lines = self.xcapctl("events").stdout.splitlines()
        times = [line.split()[0] for line in lines if " tiny " in line]
        self.assertEqual(len(times), 700_000)
        # Half of the buffer holds 524,288 records.
        self.assertLess(len(set(times[400_000:410_000])), 100)
        self.assertGreater(len(set(times[600_000:610_000])), 1000)

    def test_signal_handlers_and_threads_lose_no_call(self):
        for build in BUILDS:
            with self.subTest(build):
                _, handled = self.count(build, ROUNDS, 3)
                self.assertGreater(handled, 100)
                functions = self.functions()
                self.assert_has(functions["leaf"], incomplete_calls=0, timed=False)
                self.assertEqual(callers(functions["leaf"]),
                                 {"middle": 6 * CALLS, "stage": 3 * CALLS, "handler": handled})

    def test_a_ring_and_a_filter_go_with_it(self):
        self.count("gcc", ROUNDS, flags=("--ring", "--skip", "middle"))
        functions = self.functions()
        self.assertEqual(callers(functions["leaf"]), {"stage": 3 * CALLS})
        self.assertFalse(functions["leaf"]["timed"])

    def test_a_library_at_the_address_of_another_keeps_its_name(self):
        self.xcapctl("record", "--count-below", "1us", "--", HOT, "library", PARKING / "libhot.so",
                     300_000, "library", PARKING / "libtwin.so", 50)
        functions = self.functions()
        self.assert_has(functions["library_leaf"], calls=300_000, timed=False)
        self.assert_has(functions["twin_leaf"], calls=50, timed=True)

    def count_source(self, source, *words, flags=()):
        (self.dir / "app.c").write_text(source)
        self.run_command("xcap-cc", "gcc", "-O1", "-pthread", "app.c", "-o", "app")
        self.xcapctl("record", "--source", "none", "--count-below", "1us", *flags, "--", "./app",
                     *words)
        return self.functions()

    def test_a_call_just_before_its_library_is_replaced_keeps_its_name(self):
        for flags in (), ("--skip", "twin_leaf"):
            functions = self.count_source(SWAPPER, PARKING / "libhot.so", PARKING / "libtwin.so",
                                          flags=flags)
            self.assert_has(functions["library_leaf"], calls=100_001, timed=False)
            self.assertNotIn("twin_leaf", functions)

    def test_a_long_sleep_is_not_given_to_the_next_short_call(self):
        functions = self.count_source(SLEEPER)
        self.assertGreater(functions["sleeper"]["self_ns"], 8 * 4_400_000_000)
        self.assertFalse(functions["leaf"]["timed"])

    def test_a_thread_that_slept_through_a_dlopen_has_the_new_names(self):
        functions = self.count_source(SLEEPER, PARKING / "libhot.so")
        self.assert_has(functions["library_leaf"], calls=301_000, timed=False)

    def test_the_next_capture_times_every_call(self):
        process, pid = self.waiting(HOT, "wait", *("leaves", 100_000, "wait") * 2)
        for flags, timed in (("--count-below", "1us"), False), ((), True):
            recorder = self.follow(pid, *flags)
            self.step(process)
            self.interrupt(recorder)
            self.assert_has(self.functions()["tiny"], calls=100_000, timed=timed)

    def test_no_command_takes_its_times_for_real(self):
        self.count("gcc", ROUNDS)
        report = self.xcapctl("report").stdout
        self.assertIn("leaf (counted)", report)
        self.assertIn("--count-below counted 2 functions", report)
        for words in ("report", "--tree"), ("report", "--callers", "leaf"):
            self.assertIn("leaf (counted)", self.xcapctl(*words).stdout)
        for words in ("slow", "leaf"), ("view", "--slow", "leaf"):
            self.assertIn("without timing it", self.xcapctl(*words, status=1).stderr)
        self.assertNotRegex(self.xcapctl("slow").stdout, r"(?m)^(leaf|middle):")
        self.assertIn("without timing it", self.xcapctl("diff", "trace.bin", "trace.bin", "--gate",
                                                        "leaf:p50>10%", status=1).stderr)

    def test_a_diff_gives_it_no_change_in_time(self):
        self.xcapctl("record", "-o", "timed.bin", "--", PARKING / "counted-gcc", 30)
        self.count("gcc", 30)
        rows = self.xcapctl("diff", "timed.bin", "trace.bin").stdout.splitlines()
        for row in rows[-2:]:
            self.assertRegex(row, r"^ *- +- +- +\d+,000 .* -> - +(leaf|middle) \(counted\)$")

    def test_a_check_says_what_it_has_not_judged(self):
        check = "diff", "trace.bin", "trace.bin", "--fail-above", 10
        self.count("gcc", 30)
        self.assertIn("did not judge 2 parked, counted", self.xcapctl(*check).stderr)
        self.count("gcc", 30, flags=("--only", "leaf"))
        self.assertIn("nothing was judged", self.xcapctl(*check, status=1).stderr)

    def test_options_that_do_not_fit_are_refused(self):
        for flags, message in ((["200"], "needs a unit"), (["2ms"], "from 1ns to 1ms"),
                               (["1us", "--budget", 5], "choose one"),
                               (["1us", "--trigger", "leaf>1ms"], "need their calls timed")):
            done = self.xcapctl("record", "--count-below", *flags, "--", HOT, status=2)
            self.assertIn(message, done.stderr)


tap.main()
