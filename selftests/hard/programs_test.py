#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Records each build of each hard program, with no kernel events."""
from hard import cases
from lib import tap


class Programs(cases.Case):
    def each_build(self, program):
        for build in program.builds:
            with self.subTest(" ".join(build)):
                self.check(program, [build], "none")


cases.add_tests(Programs, Programs.each_build)
tap.main()
