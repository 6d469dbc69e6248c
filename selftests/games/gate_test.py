#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""`diff --gate`, on traces whose every time is planted."""
import itertools
import json
import random

from format.story import Story
from lib import sandbox, tap
from lib.xcap import MS, PROGRAMS

USUAL = [5 * MS] * 200


class Gate(sandbox.Case):
    def plant(self, side, runs):
        for number, lengths in enumerate(runs):
            story = Story("none")
            thread = story.thread(100, "game")
            for length in lengths:
                thread.work(length, "frame")
            story.write(self.dir / f"{side}{number}")
        return [f"--{side}", *(f"{side}{number}" for number in range(len(runs)))]

    def judge(self, gate, old, new):
        done = self.xcapctl("diff", "--json", "--gate", gate, *self.plant("old", old),
                            *self.plant("new", new), status=None)
        verdict, = json.loads(done.stdout)["gates"]
        self.assertEqual(done.returncode, 3 * verdict["failed"])
        return verdict

    def failures(self, new):
        return {figure for figure in ("p50", "p99", "max", "mean", "calls")
                if self.judge(f"frame:{figure}>10%", [USUAL] * 5, [new] * 5)["failed"]}

    def test_each_figure_sees_its_own_kind_of_change(self):
        self.assertEqual(self.failures(USUAL), set())
        self.assertEqual(self.failures(USUAL[10:] + [100 * MS] * 10), {"p99", "max", "mean"})
        self.assertEqual(self.failures(USUAL[1:] + [85 * MS]), {"max"})
        self.assertEqual(self.failures([5 * MS] * 240), {"calls"})
        self.assertEqual(self.failures([5_750_000] * 200), {"p50", "p99", "max", "mean"})

    def test_one_bad_run_fails_nothing(self):
        self.assertFalse(self.judge("frame:mean>10%", [USUAL] * 5,
                                    [USUAL] * 4 + [[50 * MS] * 200])["failed"])

    def test_it_allows_for_the_machine_s_speed(self):
        def status(own, others):
            for side, speeds, frame, rest in (("old", (1, 1.3, 1.1, 1.25, 1.2), 1, 1),
                                              ("new", (1.05, 1.3, 1, 1.2, 1.15), own, others)):
                for number, speed in enumerate(speeds):
                    story = Story("none")
                    thread = story.thread(100, "game")
                    for _, stage in itertools.product(range(40), range(10)):
                        thread.work(round(MS * speed * (rest if stage else frame)),
                                    f"stage{stage}" if stage else "frame")
                    story.write(self.dir / f"{side}{number}")
            return self.xcapctl("diff", "--gate", "frame:p50>10%", *(
                word for side in ("old", "new")
                for word in (f"--{side}", *(f"{side}{i}" for i in range(5)))),
                status=None).returncode

        self.assertEqual([status(1, 1), status(1.15, 1), status(1, 0.7), status(1.5, 1.5)],
                         [0, 3, 0, 3])

    def test_the_chance_is_that_of_all_permutations(self):
        seeded = random.Random(17)
        for _ in range(12):
            old, new = ([seeded.randint(1, 6) + shift for _ in range(seeded.randint(1, 6))]
                        for shift in (0, 2))
            both = old + new

            def wins(chosen, both=both):
                return sum((both[i] > both[j]) + (both[i] >= both[j]) for i in chosen
                           for j in range(len(both)) if j not in chosen)

            deals = list(map(wins, itertools.combinations(range(len(both)), len(new))))
            chance = sum(each >= wins(range(len(old), len(both))) for each in deals) / len(deals)
            verdict = self.judge("frame:calls>0%", *([[MS] * count for count in side]
                                                     for side in (old, new)))
            self.assertAlmostEqual(verdict["chance_millionths"], chance * 1e6, delta=1)
            self.assertEqual(verdict["new"]["runs"], new)

    def test_it_explains_itself(self):
        said = self.xcapctl("diff", "--gate", "frame:p50>10%", *self.plant("old", [USUAL] * 5),
                            *self.plant("new", [[6 * MS] * 9] * 5), status=3).stdout
        self.assertRegex(" ".join(said.split()),
                         r"from 5.00 ms to 6.00 ms, or \+20.0%.* in 0.4% of comparisons")

    def test_bad_input(self):
        sides = [*self.plant("old", [USUAL]), *self.plant("new", [USUAL])]
        for gate, status, message in (("frame>10%", 2, "NAME:FIGURE>PERCENT"),
                                      ("frame:p200>10%", 2, "not 'p200'"),
                                      ("farme:max>10%", 1, "farme")):
            self.assertIn(message, self.xcapctl("diff", "--gate", gate, *sides,
                                                status=status).stderr)

    def test_a_sum_is_not_judged_if_a_ring_has_overwritten_calls(self):
        self.xcapctl("record", "--source", "none", "--ring", "--buffer", 1, "--",
                     PROGRAMS / "puppet", "calls", 100_000, "frame", 1, "frame", 1)
        both = "diff", "trace.bin", "trace.bin"
        for check in ("--gate", "frame:calls>1%"), ("--gate", "frame:max>1%"), ("--fail-above", 1):
            self.assertIn("overwritten", self.xcapctl(*both, *check, status=1).stderr)
        self.xcapctl(*both, "--gate", "frame:p50>1%")

    def test_it_warns_of_calls_that_did_not_end(self):
        for path, lines in ("old", "quick 5\n"), ("new", "quick 5\nexit 0\n"):
            self.xcapctl("record", "--source", "none", "-o", path, "--", PROGRAMS / "service",
                         input=lines)
        self.assertIn("did not end: 0 in the old runs, and 1 in the new",
                      self.xcapctl("diff", "--gate", "handle:p50>1000%", "old", "new",
                                   status=None).stderr)

    def test_a_parked_function_is_never_judged(self):
        for path, frames in ("old", 50), ("new", 5000):
            self.xcapctl("record", "--source", "none", "--budget", 1, "-o", path, "--",
                         PROGRAMS / "engine", "crowd", frames)
        self.assertIn("parked", self.xcapctl("diff", "--gate", "touch:mean>1%", "old", "new",
                                             status=1).stderr)
        self.assertNotIn("touch", self.xcapctl("diff", "old", "new", "--fail-above", 0,
                                               "--min-share", 0, status=None).stderr)


tap.main()
