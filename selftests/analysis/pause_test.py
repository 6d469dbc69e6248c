#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""A thread that its runtime stops, on traces whose every time is planted."""
from format.story import IDLE, SWITCH, Story
from lib import puppet, tap

PAUSE, RESUME = 13, 14


class Pauses(puppet.Case):
    def replay(self, *, asked, stopped, resumed, returns, asleep=None):
        """One frame, from 1000 ns on. Gives it and its pause."""
        story = Story("perf")
        game = story.thread(100, "game")
        events = [(stopped, PAUSE, 100, story.number("functions", "pause"), stopped - asked),
                  (resumed, RESUME, 100, 0, 0),
                  (stopped, PAUSE, 999, story.number("functions", "pause"), 0)]
        if asleep:
            events += [(asleep[0], SWITCH, 100, IDLE, 0), (asleep[1], SWITCH, IDLE, 100, 1)]
        for game.now, *event in events:
            game.event(*event)
        game.now = 1000
        game.work(returns - 1000, "frame")
        game.work(10_000, "later")
        story.write(self.dir / "trace.bin")
        functions = self.functions()
        self.assert_has(functions["pause"], calls=1, incomplete_calls=0)
        self.assert_has(functions["frame"], calls=1, incomplete_calls=0, total_ns=returns - 1000)
        self.assertEqual([caller["name"] for caller in functions["pause"]["callers"]], ["frame"])
        return functions["frame"], functions["pause"]

    def test_lasts_from_the_request_to_the_resume(self):
        _, pause = self.replay(asked=2000, stopped=2500, resumed=6000, returns=9000)
        self.assert_has(pause, total_ns=4000, blocked_ns=0)

    def test_is_bounded_by_the_threads_own_events(self):
        _, pause = self.replay(asked=500, stopped=2500, resumed=9000, returns=6000)
        self.assert_has(pause, total_ns=5000)

    def test_begins_when_the_thread_blocks(self):
        frame, pause = self.replay(asked=2000, stopped=2500, resumed=6000, returns=9000,
                                   asleep=(2200, 5900))
        self.assert_has(pause, total_ns=3800, blocked_ns=3700)
        self.assert_has(frame, blocked_ns=3700)

    def test_takes_only_its_part_of_a_longer_sleep(self):
        frame, pause = self.replay(asked=2000, stopped=2500, resumed=6000, returns=9000,
                                   asleep=(1500, 8000))
        self.assert_has(pause, total_ns=4000, blocked_ns=4000)
        self.assert_has(frame, blocked_ns=6500)


tap.main()
