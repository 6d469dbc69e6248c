#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""The commands that the README and the walk-throughs show are run as they stand."""
import re
import shutil

from lib import manual, sandbox, tap
from lib.xcap import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("Documentation/*.md"))]


def anchors(page):
    return {re.sub(r"[^\w\- ]", "", title).strip().lower().replace(" ", "-")
            for title in re.findall(r"(?m)^#+ (.*)", page.read_text())}


class Manual(sandbox.Case):
    def follow(self, *blocks):
        shutil.copytree(manual.EXAMPLES, self.dir, dirs_exist_ok=True)
        return self.run_command("bash", "-e", "-c", "\n".join(blocks)).stdout

    def assert_finds_the_game_s_frames(self):
        """By what no load on the machine can change."""
        calls = {call["index"]: call for call in self.json("slow", "frame", "-n", 200)["calls"]}
        for index, least_ms in ((40, 40), (100, 3), (160, 50)):
            self.assertGreater(calls[index]["duration_ns"], least_ms * 10**6)
        self.assertIn("entering the cave", [each["text"] for each in calls[100]["comments"]])
        self.assertEqual(self.calls()["find_path"], 199 * 10 + 1000)

    def test_readme(self):
        output = self.follow(*manual.prompted(ROOT / "README.md"))
        self.assertIn("frame: 200 calls, typically", output)
        self.assert_finds_the_game_s_frames()

    def test_demo(self):
        self.assertIn("frame: 200 calls, typically", self.run_command(ROOT / "scripts/demo").stdout)

    def test_finding_a_slow_frame(self):
        self.follow(*manual.scripts(ROOT / "Documentation/slow-frame.md"))
        self.assert_finds_the_game_s_frames()
        self.assertIn("find_path", (self.dir / "game.html").read_text())
        self.assertEqual(self.json("info", "rare.bin.1")["end_reason"], "trigger")

    def test_links_lead_somewhere(self):
        for page in PAGES:
            for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
                with self.subTest(f"{page.name}: {path}#{anchor}"):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(target))

    def test_readme_lists_every_page(self):
        for page in PAGES[1:]:
            self.assertIn(f"(Documentation/{page.name})", PAGES[0].read_text())


tap.main()
