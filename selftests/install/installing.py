# SPDX-License-Identifier: GPL-2.0
"""What the tests of `make install` share."""
import os
import re
import subprocess

from lib import xcap

ENV = {key: value for key, value in os.environ.items()
       if key not in ("MAKEFLAGS", "PREFIX", "LIBDIR", "DESTDIR")}


def make(*words, check=True):
    """Takes the build as it is: other tests are using it."""
    return subprocess.run(["make", "-s", "-C", xcap.ROOT, "-o", "all", *words], env=ENV, text=True,
                          capture_output=True, check=check, timeout=xcap.TIMEOUT)


def output(*words, **options):
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True, **options).stdout


def commands():
    """Each command and its options: from xcapctl's symbols and getopt tables, not from --help."""
    env = {**os.environ, "LD_PRELOAD": xcap.BUILD / "selftests/install/options.so"}
    found = {}
    for symbol in re.findall(r" [DR] command_(\w+)", output("nm", xcap.BUILD / "bin/xcapctl")):
        words = ["xcapctl", *symbol.split("_")]
        taken = output(*words, "--help", env=env)
        found[" ".join(words)] = set(taken.split()) - {"-h", "--help"}
    return found
