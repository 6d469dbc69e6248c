#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""The hazards with no module, under every build."""
import re

from hard import cases, hazards
from lib import sandbox, tap, xcap


class Hazards(hazards.Hazards, cases.Case, sandbox.Case):
    source = "none"
    builds = hazards.PROGRAM.builds
    captures = 30

    def test_library_is_easy_to_dlopen_and_stays(self):
        text = self.run_command("readelf", "-Wld", xcap.BUILD / "lib/libxcap.so").stdout
        self.assertLess(int(re.search(r"TLS(?: +\w+){4} +(\w+)", text)[1], 16), 64)
        self.assertIn("NODELETE", text)


tap.main()
