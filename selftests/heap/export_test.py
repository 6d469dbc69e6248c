#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""heap export, as read by `go tool pprof` and by the DevTools in Chromium."""
import re
from pathlib import Path

from heap import shots
from lib import tap
from view.viewing import shared_driver


class Case(shots.Case):
    def export(self, kind, shot):
        self.xcapctl("heap", "export", "--format", kind, self.save(shot), "-o", "out")
        return self.dir / "out"

    def awkward(self):
        shot = shots.Shot()
        shot.root(shots.AWKWARD, shot.add(shots.AWKWARD, 8, [shots.AWKWARD]))
        return shot


class Pprof(Case):
    def top(self, *words):
        said = self.run_command("go", "tool", "pprof", "-symbolize=none", "-top",
                                "-nodefraction=0", *words, "out").stdout
        return {name: (int(own), int(total)) for own, total, name in
                re.findall(r"(?m)^ *(\d+)B? +\S+% +\S+% +(\d+)B? +\S+%  (.*)$", said)}

    def test_values_and_tags(self):
        self.export("pprof", shots.village())
        self.assertEqual(self.top("-unit=B"), {
            "load": (4100, 4500), "load_mesh": (400, 400), "xmalloc": (512, 512),
            "parse": (0, 512), "main": (0, 5012), "grow": (960, 960), "Node": (160, 160),
            "list": (0, 160), "Item": (40, 40), "items": (0, 40), "Lost": (48, 48),
            "Tail": (24, 24), "(unreachable)": (0, 72)})
        self.assertEqual(self.top("-sample_index=inuse_objects", "-tagfocus=held_by=scene"),
                         {"load": (2, 4), "load_mesh": (2, 2), "main": (0, 4)})
        self.assertEqual(self.top("-unit=B", "-tagfocus=type=Texture"),
                         {"load": (4000, 4000), "main": (0, 4000)})

    def test_names_stay_text(self):
        self.export("pprof", self.awkward())
        (name,) = self.top("-unit=B")
        self.assertTrue(name.startswith(shots.SPELLED), name)


class HeapSnapshot(Case):
    def load(self, shot):
        text = self.export("heapsnapshot", shot).read_text()
        driver = shared_driver()
        if not driver.current_url.startswith("devtools:"):
            driver.get("devtools://devtools/bundled/entrypoints/heap_snapshot_worker/"
                       "heap_snapshot_worker.js")
        loaded = driver.execute_async_script(Path(__file__).with_name("devtools.js").read_text(),
                                             text)
        self.assertEqual(loaded["problems"], [])
        return loaded["nodes"]

    def test_sizes_and_edges(self):
        nodes = self.load(shots.village())
        sizes = [(node["name"], node["size"], node["retained"]) for node in nodes]
        self.assertEqual(sorted(each for each in sizes if each[2]), sorted([
            ("", 0, 6244), ("list", 0, 160), *(("Node", 16, 16 * i) for i in range(1, 11)),
            ("scene", 0, 4500), ("Scene", 100, 4500), ("Mesh", 200, 200), ("Mesh", 200, 200),
            ("Texture", 4000, 4000), ("stack of the main thread", 0, 512), ("parse", 512, 512),
            ("items", 0, 1000), ("Item", 40, 1000), ("grow", 960, 960), ("(unreachable)", 0, 72),
            ("Lost", 24, 72), ("Lost", 24, 48), ("Tail", 24, 24)]))
        edges = {node["name"]: node["edges"] for node in reversed(nodes)}
        self.assertEqual((edges["Node"], edges["Scene"]),
                         ([["next", "Node"]], [["0", "Mesh"], ["8", "Mesh"]]))

    def test_ids_last_from_shot_to_shot(self):
        village = shots.village()
        before = {node["id"] for node in self.load(village)}
        village.add("New", 8, at=64)
        self.assertEqual([node["name"] for node in self.load(village) if node["id"] not in before],
                         ["New"])

    def test_names_stay_text(self):
        names = [node["name"] for node in self.load(self.awkward())]
        self.assertEqual(names.count(shots.AWKWARD.replace("\udcff", "\ufffd")), 2)


class Output(Case):
    def test_mistakes(self):
        words = ["heap", "export", self.save(shots.village()), "--format", "pprof"]
        self.assert_one_line(self.xcapctl(*words, "-o", "shot", status=1), "destroy the shot")
        self.assert_one_line(self.xcapctl(*words, "-o", "/dev/full", status=1), "No space")
        self.assertIn("not for a terminal", self.screen(*words, status=1))
        self.assertEqual(self.report(shots.village()), shots.VILLAGE)


tap.main()
