# SPDX-License-Identifier: GPL-2.0
"""Running a program with the heap plug-in, and reading its shots."""
import collections
import json
import os
import re
import subprocess
import time
from pathlib import Path

from lib import xcap

PROGRAMS = xcap.BUILD / "selftests/heap/programs"
WITH_AGENT = ["xcapctl", "run", "--"]
WITH_PLUGIN = ["xcapctl", "run", "--plugin", "heap", "--"]
JEMALLOC = {**os.environ, "LD_PRELOAD": "libjemalloc.so.2"}
UNREAD_ROOTS = "not all roots could be read"


class Case(xcap.Case):
    def launch(self, *words, **options):
        program = subprocess.Popen([str(word) for word in words], stdin=subprocess.PIPE,
                                   stdout=subprocess.PIPE, text=True, cwd=self.dir, **options)
        self.enterContext(program)
        self.addCleanup(program.kill)
        return program

    def start(self, name, *words, under=WITH_PLUGIN, **options):
        program = self.launch(*under, PROGRAMS / name, *words, **options)
        self.assertEqual(program.stdout.readline(), "0\n")
        self.await_in(f"/proc/{program.pid}/syscall", "^0 0x0 ")
        return program

    def await_in(self, path, pattern):
        deadline = time.monotonic() + xcap.TIMEOUT
        while not re.search(pattern, Path(path).read_text()):
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)

    def tell(self, program, letter):
        print(letter, file=program.stdin, flush=True)
        return int(program.stdout.readline())

    def finish(self, program):
        program.stdin.close()
        self.assertEqual(program.wait(xcap.TIMEOUT), 0)

    def shoot(self, pid, name="shot", **options):
        """Returns what the command had to say."""
        return self.xcapctl("heap", "shot", pid, "-o", name, **options).stderr

    def read(self, command, *words):
        return json.loads(
            self.xcapctl("heap", command, "--json", *words).stdout)

    def census(self, name="shot"):
        """Objects and bytes, by the allocating function, the type and the holder."""
        found = collections.defaultdict(dict)
        for group in self.read("report", name)["groups"]:
            function = (group["site"] or "").split(" < ")[0]
            key = group["type"], group["held_by"]
            objects, size = found[function].get(key, (0, 0))
            found[function][key] = objects + group["objects"], size + group["bytes"]
        return found
