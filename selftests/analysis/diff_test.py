#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""`diff`, on traces whose every time is planted, and across a real rebuild."""
from format.story import IDLE, Story
from lib import puppet, tap
from lib.xcap import MS


class Diff(puppet.Case):
    def plant(self, path, source="kmod", noise=0, **calls):
        """Each keyword is a callee of main, and the lengths of its calls."""
        story = Story(source)
        thread = story.thread(100, "app")
        with thread.call("main"):
            for name, lengths in calls.items():
                for length in lengths:
                    thread.work(length, name)
            with thread.call("unlucky"):
                thread.work(10 * MS)
                if source != "none":
                    thread.preempted((IDLE, noise + 1))
        story.write(self.dir / path)

    def gate(self, status, *words):
        return self.xcapctl("diff", "old", "new", "--fail-above", *words, status=status)

    def test_running_time_leads_and_noise_does_not(self):
        self.plant("old", parse=[MS] * 10, draw=[20 * MS], legacy=[2 * MS])
        self.plant("new", noise=500 * MS, fresh=[MS], draw=[5 * MS], parse=[MS] * 19 + [21 * MS])
        found = self.json("diff", "old", "new")
        self.assertEqual([row["name"] for row in found["functions"]],
                         ["parse", "draw", "main", "legacy", "fresh", "unlucky"])
        rows = {row["name"]: row for row in found["functions"]}
        self.assertEqual([rows["parse"]["old"], rows["parse"]["new"]],
                         [self.functions(path)["parse"] for path in ("old", "new")])
        self.assertEqual((rows["legacy"]["new"], rows["fresh"]["old"]), (None, None))
        self.assertRegex(self.xcapctl("diff", "old", "new").stdout,
                         r"\+30.0 ms +\+300% +\+30.0 ms +10 -> 20 +1.00 ms -> 2.00 ms "
                         r"+1.00 ms -> 21.0 ms +parse\n")
        self.assertLessEqual(max(map(len, self.screen("diff", "old", "new").splitlines())), 80)

    def test_totals_if_either_side_lacks_kernel_events(self):
        self.plant("old", "none")
        self.plant("new", noise=50 * MS)
        self.assertEqual(self.json("diff", "old", "new")["measure"], "total_ns")
        self.gate(3, 100)

    def test_gate(self):
        self.plant("old", big=[1000 * MS], medium=[50 * MS], small=[2 * MS], tiny=[1000])
        self.plant("new", noise=900 * MS, big=[1000 * MS], medium=[55 * MS], small=[6 * MS],
                   tiny=[90000])
        self.gate(0, "10%")
        self.assert_one_line(self.gate(3, "9.9"), "medium is over.*10%")
        self.assert_one_line(self.gate(3, 10, "--min-share", 0), "small is over")
        self.gate(3, 5, "-n", 1, "--json")
        self.xcapctl("diff", "new", "old", "--fail-above", 0)

    def test_gate_takes_a_renamed_function_through_its_caller(self):
        self.plant("old", before=[50 * MS])
        self.plant("new", after=[50 * MS])
        self.gate(0, 5)
        self.plant("new", after=[70 * MS])
        self.assert_one_line(self.gate(3, 5), "main is over")

    def test_gate_does_not_pass_without_evidence(self):
        self.plant("old", step=[MS] * 100)
        (self.dir / "new").write_bytes((self.dir / "old").read_bytes()[:-300])
        self.assertIn("calls are missing", self.gate(1, 5).stderr)
        self.xcapctl("record", "-o", "new", "true")
        self.assert_one_line(self.gate(1, 5), "no function in common")

    def test_bad_usage(self):
        self.plant("old")
        for words in (["old"], ["old"] * 3, ["-", "-"], ["old", "old", "--fail-above", "much"]):
            self.assert_one_line(self.xcapctl("diff", *words, status=2), "")
        self.assert_one_line(self.xcapctl("diff", "old", "missing", status=1), "missing")

    def test_rebuild_that_renames_the_program_and_reorders_its_files(self):
        for name in "ab":
            (self.dir / f"{name}.c").write_text(
                "static __attribute__((noipa)) void step(void) {}\n"
                f"void run_{name}(int n) {{ while (n--) step(); }}\n")
        for program, files, counts in (("old", "ab", (3, 50)), ("new", "ba", (4, 60))):
            (self.dir / "main.c").write_text(
                "void run_a(int), run_b(int);\nint main(void) { run_a(%d); run_b(%d); }\n" % counts)
            self.run_command("xcap-cc", "gcc", "-O1", *(f"{name}.c" for name in files), "main.c",
                             "-o", f"app-{program}")
            self.xcapctl("record", "-o", program, f"./app-{program}")
        rows = self.json("diff", "old", "new")["functions"]
        self.assertCountEqual([(row["name"], row["old"]["calls"], row["new"]["calls"])
                               for row in rows],
                              [("main", 1, 1), ("run_a", 1, 1), ("run_b", 1, 1), ("step", 3, 4),
                               ("step", 50, 60)])


tap.main()
