# SPDX-License-Identifier: MIT
"""Builds SQLite's speedtest1, a program dense with calls. Its objects are kept between runs."""
import hashlib
import os
import shutil
import sys
from pathlib import Path

from .measure import CACHE, PROBE_FLAGS, SOURCES, Word, run

TREE = Path(os.environ["XCAP_SQLITE_SOURCE"])
FLAGS = ["-O2", "-DSQLITE_THREADSAFE=0", "-DSQLITE_OMIT_LOAD_EXTENSION"]
ARGUMENTS = ["--memdb", "--size", "11"]
# For each build: the flags of its object, and how that is linked.
BUILDS: dict[str, tuple[list[str], list[Word]]] = {
    "plain": ([], ["gcc"]),
    "empty": (PROBE_FLAGS, ["gcc", "-DEMPTY", SOURCES / "floor.S"]),
    "floor": (PROBE_FLAGS, ["gcc", SOURCES / "floor.S"]),
    "probed": (PROBE_FLAGS, ["xcap-cc", "gcc"]),
    "uftrace": (["-pg", "-mfentry"], ["gcc"]),
}


def amalgamation() -> Path:
    folder = CACHE / "sqlite"
    if not (folder / "sqlite3.c").exists():
        folder.mkdir(parents=True, exist_ok=True)
        run("sh", "-c", 'cd "$0" && "$1/configure" && make sqlite3.c', folder, TREE)
    return folder


def compiled(flags: list[str]) -> Path:
    folder = amalgamation()
    whole = folder / f"{hashlib.sha256(' '.join(FLAGS + flags).encode()).hexdigest()[:12]}.o"
    if not whole.exists():
        part = whole.with_suffix(f".{os.getpid()}")
        run("gcc", *FLAGS, *flags, "-r", "-nostdlib", "-I", folder, folder / "sqlite3.c",
            TREE / "test/speedtest1.c", "-o", part)
        part.rename(whole)
    return whole


def command(build: str) -> list[str]:
    """Links that build in the current folder, and gives the command that runs it."""
    flags, linker = BUILDS[build]
    program = f"speedtest-{build}"
    if not Path(program).exists():
        run(*linker, compiled(flags), "-o", program)
    return [f"./{program}", *ARGUMENTS]


if __name__ == "__main__":
    # For scripts/real-programs, which names a file for the object with probes.
    shutil.copy(compiled(PROBE_FLAGS), sys.argv[1])
