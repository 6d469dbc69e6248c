#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""A stretch of a long trace is read from a checkpoint, and gives what reading all would."""
from lib import puppet, tap

CALLS = 4_000_000
WINDOWS = 7


class Windows(puppet.Case):
    def test_windows_add_up_and_keep_their_callers(self):
        self.record("calls", CALLS, flags=("--source", "none", "--buffer", 160))
        whole = self.functions()["leaf"]
        self.assertEqual(whole["calls"], CALLS)
        step = self.json("info")["duration_ns"] // WINDOWS + 1
        parts = [self.functions("--from", i * step, "--to", (i + 1) * step).get("leaf")
                 for i in range(WINDOWS)]
        parts = [part for part in parts if part]
        for key in ("calls", "total_ns"):
            self.assertEqual(sum(part[key] for part in parts), whole[key])
        self.assertEqual({caller["name"] for part in parts for caller in part["callers"]},
                         {whole["callers"][0]["name"]})

        start = self.json("slow", "leaf", "-n", 1)["calls"][0]["start_ns"]
        counted = self.run_command("sh", "-c", f"xcapctl report --from {start} --to {start + 1}; "
                                   "cat /proc/$$/io").stdout
        read = int(counted.split("rchar:")[1].split()[0])
        self.assertLess(read, (self.dir / "trace.bin").stat().st_size * 0.75)


tap.main()
