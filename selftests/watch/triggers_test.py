#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""What makes an incident or a snapshot, and what it then holds."""
import json
import signal
import time

from lib import tap, watching, xcap
from lib.watching import LIMIT_MS, PLAIN, RULE, SERVICE, STALL_MS

HOT_LINE = next(number for number, line in
                enumerate((xcap.ROOT / "selftests/programs/service.c").open(), 1)
                if "the hot line" in line)
VARIANTS = ((SERVICE,), (PLAIN, "--patch"))


class Incidents(watching.Case):
    def test_an_incident_is_a_trace_its_verdict_and_a_line(self):
        service = self.service()
        watcher = self.watch("-p", service.pid, "--args", "handle what number")
        self.ask(service, "quick 100")
        verdict, trace = self.stall(service, f"sleep {STALL_MS}")
        self.stop(watcher)
        self.assert_slept(verdict, STALL_MS, service.pid)
        self.assertEqual(verdict, self.json("slow", "handle", trace))
        self.assertEqual(verdict["calls"][0]["args"], {"what": "sleep", "number": STALL_MS})
        self.assertRegex(trace.name, r"^\d{8}-\d{6}-\d{3}-handle-sleep-read_disk-\d+us\.bin$")
        self.assertRegex(self.log(), r"incident: handle took .*typically.* slept .* read_disk")
        self.assertEqual({path.stat().st_mode & 0o77 for path in trace.parent.iterdir()}, {0})
        self.assertEqual((self.dir / "m.prom").stat().st_mode & 0o777, 0o644)

    def test_a_blip_does_not_mask_the_stall_after_it_nor_the_other_way_round(self):
        service = self.service()
        watcher = self.watch("-p", service.pid)
        self.ask(service, "quick 100", f"spin {LIMIT_MS + 10}", f"sleep {3 * STALL_MS}")
        self.await_log("incident: .*slept")
        verdict, _ = self.stall(service, f"spin {LIMIT_MS + 20}")
        self.stop(watcher)
        self.assertLess(verdict["calls"][0]["duration_ns"], 3 * STALL_MS * xcap.MS)
        self.assertLess(verdict["typical_ns"], xcap.MS)
        stem, = (stem for stem in self.stems() if "-sleep-" in stem)
        self.assert_slept(json.loads((self.dir / f"incidents/{stem}.json").read_text()),
                          3 * STALL_MS)

    def overlap(self, longer, line):
        """Returns the stem of the incident for a line that begins during some longer calls."""
        service = self.service()
        watcher = self.watch("-p", service.pid)
        self.ask(service, "quick 100", *["aside 700"] * longer)
        time.sleep(0.6)
        self.ask(service, line)
        self.stop(watcher)
        return self.stems()[-1]

    def test_a_stall_that_overlaps_a_longer_one_is_whole(self):
        verdict = json.loads((self.dir / f"incidents/{self.overlap(1, 'sleep 400')}.json")
                             .read_text())
        root = max(verdict["calls"], key=lambda call: call["index"])["root"]
        self.assertEqual(root["kind"], "sleep")
        self.assertGreater(root["excess_ns"], 399 * xcap.MS)

    def test_one_that_overlaps_many_is_not_taken_for_them(self):
        self.assertRegex(self.overlap(6, "spin 400"), "-handle-(work|preempted)-")

    def test_in_a_storm_the_typical_call_is_one_from_before(self):
        service = self.service()
        watcher = self.watch("-p", service.pid, rule="handle>2ms")
        self.ask(service, "quick 40", "sleep 400")
        self.await_log("incident: ")
        self.ask(service, *["sleep 3"] * 100, "sleep 300")
        self.stop(watcher)
        trace = self.dir / f"incidents/{self.stems()[-1]}.bin"
        self.assertGreater(self.calls(trace)["handle"], 16)
        verdict = self.json("slow", "handle", trace)
        self.assert_slept(verdict, 300)
        self.assertLess(verdict["typical_ns"], xcap.MS)

    def test_a_percentile(self):
        service = self.service()
        watcher = self.watch("-p", service.pid, rule="handle>p90")
        self.ask(service, "paced 500", f"sleep {STALL_MS}")
        self.await_log("incident: .*slept")
        self.stop(watcher)
        self.assertLess(self.metrics()['xcap_triggers_total{function="handle"}'], 250)

    def test_a_call_triggers_while_it_hangs_and_hides_no_later_one(self):
        service = self.service()
        watcher = self.watch("-p", service.pid)
        self.ask(service, "quick 100")
        verdict, _ = self.stall(service, "hang")
        self.assertFalse(verdict["calls"][0]["complete"])
        self.assert_slept(verdict, 1000)
        _, trace = self.stall(service, f"spin {STALL_MS}")
        self.stop(watcher)
        self.assertRegex(trace.name, "-handle-(work|preempted)-")
        self.assertEqual(self.log().count("had not returned"), 1)

    def test_a_span(self):
        service = self.service()
        self.watch("-p", service.pid, rule=f"request>{LIMIT_MS}ms")
        verdict, _ = self.stall(service, f"span {STALL_MS}")
        self.assertEqual(verdict["function"], "request")
        self.assert_slept(verdict, STALL_MS)

    def test_crashes(self):
        for program, *flags in VARIANTS:
            with self.subTest(flags):
                service = self.service(program)
                watcher = self.watch("-p", service.pid, *flags)
                worker = self.ask(service, "worker", "quick 10")
                verdict, _ = self.stall(service, "crash")
                self.assert_has(next(call for call in verdict["calls"] if not call["complete"]),
                                pid=worker)
                self.ask(service, "worker", "quick 1", "exit 3", "paced 300")
                service.stdin.write("abort\n")
                service.stdin.flush()
                self.assertEqual(watcher.wait(xcap.TIMEOUT), 0)
                self.assertIn(f"a crash (SIGABRT) of process {service.pid};", self.log())
                self.assertEqual(
                    self.metrics()['xcap_incidents_total{function="handle",kind="crash"}'], 2)

    def test_an_orderly_end_is_no_crash(self):
        service = self.service()
        watcher = self.watch("-p", service.pid)
        self.ask(service, "quick 10")
        service.terminate()
        self.assertEqual((watcher.wait(xcap.TIMEOUT), self.stems()), (0, []))

    def test_sigusr1_saves_an_incident(self):
        service = self.service()
        watcher = self.watch("-p", service.pid)
        self.ask(service, "quick 10")
        watcher.send_signal(signal.SIGUSR1)
        self.assertEqual(self.calls(self.next_incident(0)[1])["handle"], 10)

    def test_samples_name_the_parked_function_and_its_line(self):
        self.require_source("perf")
        for program, *flags in VARIANTS:
            with self.subTest(flags):
                service = self.service(program)
                watcher = self.watch("-p", service.pid, *flags)
                self.ask(service, "quick 100")
                verdict, trace = self.stall(service, "match 800")
                self.stop(watcher)
                root = next(factor for factor in verdict["calls"][0]["factors"]
                            if factor["kind"] == "work")
                self.assertIn("match_letter",
                              [each["name"] for each in self.json("info", trace)["parked"]])
                self.assertEqual(root["frames"][:3], ["fold_case", "match_letter", "match"])
                self.assertIn(root["line"], (HOT_LINE - 1, HOT_LINE))


class Snapshots(watching.Case):
    def record_lines(self, lines, *flags, program=SERVICE):
        return self.xcapctl("record", *flags, "--", program, input="\n".join(lines) + "\n").stderr

    def test_the_budget_parks_neither_a_trigger_nor_what_it_jumps_to(self):
        for program, *flags in VARIANTS:
            for wrapper in ([], ["env"]):
                with self.subTest(flags=flags, wrapper=wrapper):
                    self.xcapctl("record", *flags, "--budget", 1, "--trigger", RULE, "--trigger",
                                 f"remove_key>{LIMIT_MS}ms", "--", *wrapper, program,
                                 input=f"quick 2000000\nmatch 50\ntail {STALL_MS}\n")
                    parked = {each["name"] for each in self.json("info")["parked"]}
                    self.assertEqual(parked & {"handle", "remove_keys", "match_letter"},
                                     {"match_letter"})
                    call = self.json("slow", "remove_key")["calls"][0]
                    self.assertGreater(call["duration_ns"], STALL_MS * xcap.MS)
                    self.assertIn("remove_keys", call["root"]["frames"])

    def test_only_keeps_a_trigger_and_what_it_jumps_to(self):
        for program, *flags in VARIANTS:
            messages = self.record_lines([f"tail {STALL_MS}"], *flags, "--only", "parse",
                                         "--trigger", f"remove_key>{LIMIT_MS}ms", program=program)
            self.assertIn("remove_key took", messages)

    def test_report_keeps_its_tree_and_marks_a_tail_call(self):
        self.record_lines([f"tail {STALL_MS}"])
        functions = self.functions()
        self.assertLess(functions["remove_key"]["total_ns"], STALL_MS * xcap.MS)
        self.assertEqual([functions[name]["tail_calls"] for name in ("remove_key", "remove_keys")],
                         [True, False])
        self.assertIn("remove_key (tail call)", self.xcapctl("report").stdout)

    def test_a_call_that_overflows_the_ring_is_in_its_snapshot_with_typical_ones(self):
        """The call fills the ring many times. A smaller one could lose its entry unread."""
        self.record_lines(["paced 40", f"match {8 * STALL_MS}"], "--buffer", 32, "--trigger", RULE)
        verdict = self.json("slow", "handle", "trace.bin.1")
        self.assertGreater(self.json("info", "trace.bin.1")["overwritten_events"], 0)
        self.assertGreaterEqual(verdict["calls"][0]["duration_ns"], 8 * STALL_MS * xcap.MS)
        self.assertGreaterEqual(verdict["earlier_calls"], 16)
        self.assertTrue(200_000 <= verdict["typical_ns"] < 20 * xcap.MS, verdict["typical_ns"])
        self.assertRegex(self.xcapctl("slow", "handle", "trace.bin.1").stdout,
                         r"\n +missing +the first [\d.]+ m?s, which came before this trace begins")

    def test_a_mistyped_trigger_is_reported_at_the_start(self):
        recorder = self.launch("xcapctl", "record", "--trigger", "hadnle>1s", "--", SERVICE)
        self.assertRegex(recorder.stderr.readline(), "no function 'hadnle'; did you mean handle")
        self.finish(recorder)
        for subject in (("--", SERVICE), ("-p", self.service().pid)):
            done = self.xcapctl("watch", "--trigger", "hadnle>1s", "--dir", "d", *subject,
                                status=125)
            self.assert_one_line(done, "did you mean handle")
            self.assertEqual(done.stdout, "")


if __name__ == "__main__":
    tap.main()
