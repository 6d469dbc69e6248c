#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
# kernels: 6.12
"""The hard programs and the hazards, with the module. A program's builds share one recording."""
from hard import cases, hazards
from lib import module, tap


class Loaded(cases.Case, module.Case):
    source = "kmod"

    def setUp(self):
        super().setUp()
        self.insmod()


class Programs(Loaded):
    def all_builds(self, program):
        self.check(program, program.builds, self.source)


class Recording(hazards.Hazards, Loaded):
    builds = [("gcc", "-O2"), ("clang", "-O0")]
    # Each start and stop patches the kernel's text, which an emulator is slow at.
    captures = 2


cases.add_tests(Programs, Programs.all_builds)
tap.main()
