#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
# kernels: 6.12
"""The README's commands for the module, as they stand but for `make` and `sudo`."""
import os

from lib import manual, module, tap
from lib.xcap import PROGRAMS, ROOT


class Readme(module.Case):
    def test_with_the_module(self):
        script, = (each for each in manual.scripts(ROOT / "README.md") if "insmod" in each)
        (self.dir / "xcap.ko").symlink_to(os.environ["XCAP_KO"])
        (self.dir / "game").symlink_to(PROGRAMS / "game")
        self.addCleanup(self.run_command, "rmmod", "xcap")
        shown = self.run_command("bash", "-ec", f'make() {{ :; }}; sudo() {{ "$@"; }}\n{script}')
        self.assertRegex(shown.stdout, r" 2,990 .* find_path\n")
        self.assertEqual(self.comments(), [(0, "entering the cave"), (0, "level 2")])

        calls = {call["index"]: call["causes"]
                 for call in self.json("slow", "frame", "-n", 200)["calls"]}
        for index, verdict in ((40, ("preempted", "simulate", "autosave")),
                               (100, ("blocked", "draw", "streamer")),
                               (160, ("work", "find_path", None))):
            self.assertIn(verdict, [(one["cause"], one["in"], one["by"]) for one in calls[index]])


tap.main()
