#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Calls that are recorded after their function is said to be parked. An event takes 10 ns."""
from format import forge, page
from format.forge import TOP, fields, step
from format.page import ENTRY, EXIT
from lib import tap, xcap

MAIN, OUTER, MIDDLE, INNER = 1, 2, 3, 4
NEEDS_PARKING, BY_BUDGET, TURN_REACHED = 1, 1, 15
DEPTHS = {MAIN: 0, OUTER: 1, MIDDLE: 2, INNER: 3}


def steps(*sites):
    """A negative site is an exit."""
    sp = 0
    for site in sites:
        before, sp = sp, TOP - 64 * DEPTHS[abs(site)]
        yield step(ENTRY if site > 0 else EXIT, sp - before, abs(site))


class LateCalls(xcap.Case):
    def tree(self, parked_at, *sites):
        """Parks outer and middle at that time. Gives each row's depth, name, calls and time."""
        kind, names = forge.names(b"main", b"outer", b"middle", b"inner")
        for turn, function in enumerate((OUTER, MIDDLE), 1):
            names += fields(page.PARKED, turn, fields(function, parked_at, BY_BUDGET, turn))
        events = forge.one_run(*steps(MAIN, *sites, -MAIN),
                               events=[forge.system(parked_at, TURN_REACHED, other=1, value=2)])
        (self.dir / "trace.bin").write_bytes(
            forge.file(forge.setup(NEEDS_PARKING), (kind, names), events, forge.summary()))
        return [(row["depth"], row["name"], row["calls"], row["total_ns"])
                for row in self.json("report", "--tree")["tree"][1:]]

    def test_a_call_that_gets_its_exit_keeps_its_callees(self):
        whole = OUTER, MIDDLE, INNER, -INNER, -MIDDLE, -OUTER
        for parked_at in range(5, 140, 10):
            self.assertEqual(self.tree(parked_at, *whole * 2),
                             [(1, "outer", 2, 100), (2, "middle", 2, 60), (3, "inner", 2, 20)],
                             parked_at)

    def test_one_that_gets_none_ends_at_once(self):
        self.assertEqual(self.tree(5, OUTER, INNER, -INNER),
                         [(1, "inner", 1, 10), (1, "outer", 1, 0)])

    def test_an_outer_call_may_get_its_exit_though_an_inner_one_does_not(self):
        for parked_at in 5, 35:
            self.assertEqual(self.tree(parked_at, OUTER, MIDDLE, INNER, -INNER, -OUTER),
                             [(1, "outer", 1, 40), (2, "inner", 1, 10), (2, "middle", 1, 0)])

    def test_the_exit_of_a_later_call_is_not_taken_for_its_own(self):
        self.assertCountEqual(self.tree(5, OUTER, INNER, -INNER, OUTER, -OUTER),
                              [(1, "inner", 1, 10), (1, "outer", 2, 10)])


tap.main()
