#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""--only, --skip and --budget. hot.c lists the program's commands."""
import re
import shutil
import signal
import time

from lib import live, tap
from lib.live import HOT, PARKING

LIBRARY = PARKING / "libhot.so"
TWIN = PARKING / "libtwin.so"
# Who may be seen to call whom, when those between are parked.
ABOVE = {"main": set(), "one_round": {"main"}, "hot": {"one_round"},
         "tiny": {"hot", "one_round"}, "rare": {"hot", "one_round"}}


class Case(live.Case):
    def park(self, flags, *words, program=HOT):
        """Returns the messages."""
        return self.xcapctl("record", "--buffer", 64, *flags, "--", program, *words).stderr

    def parked(self, *words):
        return {each["name"]: each["by"] for each in self.json("info", *words)["parked"]}

    def assert_whole(self, functions, **calls):
        for name, count in calls.items():
            self.assert_has(functions[name], calls=count, incomplete_calls=0, exact=True)


class Filters(Case):
    def test_the_time_of_a_skipped_function_goes_to_its_caller(self):
        for build in ("gcc", "clang", "callcap", "static"):
            with self.subTest(build):
                self.assertEqual(self.park(["--skip", "h?t"], "rounds", 20,
                                           program=PARKING / f"hot-{build}"), "")
                functions = self.functions()
                self.assertEqual(set(functions), {"main", "one_round", "tiny", "rare"})
                self.assert_whole(functions, main=1, one_round=20, tiny=40000, rare=40)
                self.assertEqual([each["name"] for each in functions["tiny"]["callers"]],
                                 ["one_round"])
                self.assertEqual(sum(each["self_ns"] for each in functions.values()),
                                 functions["main"]["total_ns"])
                self.assertEqual(self.parked(), {"hot": "filter"})

    def test_only_keeps_what_it_names_unless_that_is_skipped(self):
        messages = self.park(["--only", "*r*", "--only", "mian", "--skip", "rare"], "rounds", 3)
        self.assertRegex(messages, r"\Axcapctl: warning: --only 'mian' matches no [^\n]*\n\Z")
        self.assertEqual(self.calls(), {"one_round": 3})
        self.assertIn("left out 4 functions", self.xcapctl("report").stdout)

    def test_a_module_is_named_whole(self):
        self.park(["--only", "libhot*"], "rounds", 1, *("library", LIBRARY, 500) * 2)
        self.assertEqual(self.calls(), {"library_loop": 2, "library_leaf": 1000})

    def test_lists_as_people_save_them(self):
        text = "# hot spots\r\n\r\n  hot \t# and why\r\ntiny\r\n \r\n#rare"
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            (self.dir / "list").write_bytes(text.encode(encoding))
            self.assertEqual(self.park(["--skip", "@list"], "rounds", 1), "")
            self.assertEqual(self.calls(), {"main": 1, "one_round": 1, "rare": 2})

    def test_wrong_options_run_nothing(self):
        (self.dir / "empty").write_text("# nothing\n")
        (self.dir / "binary").write_bytes(b"h\0o\0t\0")
        for flags, status, says in ((("--skip", "@gone"), 125, "can't read"),
                                    (("--skip", "@binary"), 125, "not text"),
                                    (("--only", "@empty"), 2, "no pattern"),
                                    (("--budget", "0"), 2, "above 0"),
                                    (("--budget", "101"), 2, "up to 100")):
            self.assert_one_line(self.xcapctl("record", *flags, "--", "touch", "ran",
                                              status=status), says)
        self.assertFalse((self.dir / "ran").exists())


class Budget(Case):
    def assert_balanced(self, functions):
        for name, function in functions.items():
            self.assertLessEqual({each["name"] for each in function["callers"]}, ABOVE[name], name)

    def test_the_hot_and_short_are_parked_and_the_rest_stays_exact(self):
        for build in ("gcc", "clang", "callcap"):
            with self.subTest(build):
                self.assertEqual(self.park(["--budget", 2], "rounds", 300,
                                           program=PARKING / f"hot-{build}"), "")
                functions = self.functions()
                self.assertEqual(self.parked(), {"hot": "budget", "tiny": "budget"})
                self.assertEqual({name for name in functions if not functions[name]["exact"]},
                                 {"hot", "tiny"})
                self.assert_whole(functions, main=1, one_round=300, rare=600)
                self.assert_balanced(functions)
                self.assertLess(functions["tiny"]["calls"], 60000)
                # A frame left open would take in the rest of its round.
                self.assertLess(functions["hot"]["incomplete_calls"], 3)
        self.assertRegex(self.xcapctl("report").stdout, r"(?s)parked 2 functions.* tiny \(parked\)")
        self.assertRegex(self.xcapctl("events").stdout, r" parked turn=\d tiny\n")

    def test_calls_keep_their_callers_until_the_patcher_has_parked_them(self):
        self.park(["--budget", 2, "--patch", "--only", "counted-plain"], 300,
                  program=PARKING / "counted-plain")
        functions = self.functions()
        self.assertEqual(self.parked()["middle"], "budget")
        callers = {each["name"]: each["calls"] for each in functions["leaf"]["callers"]}
        # Each middle() calls leaf() twice. One that spans two slices loses those calls.
        self.assertAlmostEqual(callers["middle"], 2 * functions["middle"]["calls"], delta=100)

    def test_a_program_within_it_keeps_every_call(self):
        self.park(["--budget", 5], "rounds", 1)
        self.assert_whole(self.functions(), hot=1000, tiny=2000)
        self.assertEqual(self.parked(), {})

    def test_children_and_libraries_keep_it_too(self):
        self.park(["--budget", 2], "rounds", 50, "fork", "rounds", 50,
                  *("library", LIBRARY, 300000) * 2, "exec", "rounds", 50)
        functions = self.functions()
        self.assertEqual(set(self.parked()), {"hot", "tiny", "library_leaf"})
        self.assert_whole(functions, one_round=250, rare=500, library_loop=4)
        self.assertLess(functions["tiny"]["calls"] + functions["library_leaf"]["calls"], 150000)

    def test_a_stripped_program_is_marked_by_address(self):
        self.park(["--budget", 2], "rounds", 200, program=PARKING / "hot-stripped")
        functions = self.functions().values()
        self.assertEqual(sorted(each["calls"] for each in functions if each["exact"]),
                         [1, 200, 400])
        self.assertEqual(sum(not each["exact"] for each in functions), 2)

    def test_a_function_that_holds_the_probes_of_another_keeps_them(self):
        self.park(["--budget", 1], "inlines", 50000, program=PARKING / "hot-callcap")
        self.assert_whole(self.functions(), host=50000)
        self.park(["--skip", "host"], "inlines", 500000, program=PARKING / "hot-callcap")
        self.assert_whole(self.functions(), guest=500000)

    def test_a_ring_still_knows_what_is_parked(self):
        messages = self.xcapctl("record", "--buffer", 1, "--trigger", "tiny>10s", "--skip", "tiny",
                                "--budget", 2, "--", HOT, "rounds", 100, "inlines", 10).stderr
        self.assertIn("'tiny' was parked", messages)
        self.assertEqual(set(self.parked()), {"hot", "tiny"})

    def test_parking_works_where_code_cannot_be_made_writable(self):
        self.assertEqual(self.park(["--skip", "hot"], "mdwe", "exec", "rounds", 50), "")
        self.assert_whole(self.functions(), tiny=100000)
        process, pid = self.waiting(HOT, "mdwe", "wait", "leaves", 50000, "wait")
        recorder = self.follow(pid, "--budget", 0.1)
        self.step(process)
        self.assertEqual(self.changed_bytes(pid), 2)
        self.interrupt(recorder)
        self.assertEqual(self.changed_bytes(pid), 0)

    def test_where_code_cannot_be_written_all_is_recorded(self):
        messages = self.park(["--budget", 1, "--skip", "hot"], "deny", "exec", "rounds", 50)
        self.assertRegex(messages, r"\Axcapctl: [^\n]*can't write its own code[^\n]*in full.*\n\Z")
        self.assert_whole(self.functions(), hot=50000, tiny=100000)
        self.assertEqual(self.parked(), {})

    def test_stacks_balance_wherever_threads_stand(self):
        for build in ("gcc", "clang"):
            process, pid = self.waiting(PARKING / f"hot-{build}", "threads", 3, "wait")
            for _ in range(8):
                recorder = self.follow(pid, "--budget", 1)
                self.wait_until(lambda: self.changed_bytes(pid) >= 4)
                process.send_signal(signal.SIGSTOP)
                self.interrupt(recorder)
                self.assertEqual(self.changed_bytes(pid), 0)
                functions = self.functions()
                self.assert_balanced(functions)
                self.assertFalse(functions["hot"]["exact"] or functions["tiny"]["exact"])
                process.send_signal(signal.SIGCONT)
            self.finish(process)


class SameAddress(Case):
    """The loader puts each library where the last one was."""

    def test_the_calls_of_an_unloaded_library_do_not_make_the_next_one_hot(self):
        # The leaves use up the thread's credit. The chunk that holds the library's calls is
        # judged when wide() has filled it.
        self.park(["--budget", 0.01], "leaves", 5000, "library", LIBRARY, 300, "load", TWIN,
                  "wide", 5000, "library", TWIN, 10)
        self.assertEqual(set(self.parked()), {"tiny", "wide"})
        self.assert_whole(self.functions(), twin_leaf=10)

    def test_the_next_one_is_parked_on_its_own_account(self):
        self.park(["--budget", 1], "library", LIBRARY, 300000, "library", TWIN, 300000)
        self.assertEqual(self.parked(), {"library_leaf": "budget", "twin_leaf": "budget"})
        self.assertLess(self.calls()["twin_leaf"], 30000)

    def test_a_filter_keeps_to_its_own_library(self):
        self.park(["--skip", "library_leaf"], "library", LIBRARY, 300000, "library", TWIN, 5000,
                  "fork", "library", LIBRARY, 5000, "library", TWIN, 5000)
        functions = self.functions()
        self.assertNotIn("library_leaf", functions)
        self.assert_whole(functions, twin_leaf=15000)


class Restoring(Case):
    """The program has no probe left to run into once `tiny` is parked."""

    def park_leaves(self, flags, *after, program=HOT, **options):
        process, pid = self.waiting(program, "wait", *("leaves", 50000, "wait") * 50, *after,
                                    **options)
        recorder = self.follow(pid, *flags, **options)
        for _ in range(50):
            self.step(process)
            if not self.changed_bytes(pid):
                # The collector has yet to see a call.
                time.sleep(0.05)
        self.assertEqual(self.changed_bytes(pid), 2)
        return process, pid, recorder

    def assert_next_capture_has_all(self, process, pid, **options):
        recorder = self.follow(pid, **options)
        self.step(process)
        self.interrupt(recorder)
        self.assert_whole(self.functions(), tiny=3000)

    def test_at_the_end(self):
        for flags, program in ((("--budget", 1), "hot-gcc"), (("--skip", "tiny"), "hot-clang"),
                               (("--budget", 1), "hot-static")):
            process, pid, recorder = self.park_leaves(flags, "leaves", 3000, "wait",
                                                      program=PARKING / program)
            self.interrupt(recorder)
            self.assertEqual(self.changed_bytes(pid), 0)
            self.assert_next_capture_has_all(process, pid)

    def test_when_the_collector_is_killed(self):
        process, pid, recorder = self.park_leaves(["--budget", 1], "leaves", 3000, "wait")
        self.end_group(recorder)
        self.wait_until(lambda: not self.changed_bytes(pid))
        self.assert_next_capture_has_all(process, pid)

    def test_a_process_that_may_not_be_debugged_does_it_itself(self):
        nobody = self.nobody()
        # A program that its user can't read is not dumpable.
        shutil.copy(HOT, self.dir / "hot")
        (self.dir / "hot").chmod(0o711)
        process, pid, recorder = self.park_leaves(["--budget", 1], "inlines", 1, "wait",
                                                  program="./hot", **nobody)
        self.interrupt(recorder)
        self.assertEqual(self.changed_bytes(pid), 2)
        self.step(process)
        self.assertEqual(self.changed_bytes(pid), 0)


class List(Case):
    def test_a_write_combined_payload_is_never_touched(self):
        for cache, works in (("wb", 1), ("wc", 0)):
            self.assertEqual(self.run_command(PARKING / "list", cache).stdout,
                             f"created {works}, exists {works}, posted {works}, read {works}\n")


class Sites(Case):
    def test_threads_run_through_sites_that_are_switched_thousands_of_times(self):
        for build in ("gcc", "clang"):
            program = PARKING / f"switches-{build}"
            listing = self.run_command("objdump", "-d", program).stdout
            sites = re.findall(r"(?:call|jmp) +\w+ <(?:_penter|__return__|__cyg_profile_func_\w+)>",
                               listing)
            self.assertEqual(int(self.run_command(program, 5000).stdout), len(sites))
            # The ring keeps the probes on their real path, and the trace small.
            self.xcapctl("record", "--ring", "--buffer", 1, "--", program, 2000)

    def test_instructions_have_the_lengths_that_objdump_gives(self):
        libraries = re.findall(r"/\S+/libc\.so\.6", self.run_command("ldd", HOT).stdout)
        output = self.run_command("sh", "-c", 'objdump -dw "$1" "$2" | "$0"', PARKING / "lengths",
                                  libraries[0], libraries[0].replace("libc.", "libm.")).stdout
        *wrong, total = output.splitlines()
        self.assertEqual(wrong, [])
        self.assertGreater(int(total), 300000)


if __name__ == "__main__":
    tap.main()
