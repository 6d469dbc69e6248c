# SPDX-License-Identifier: GPL-2.0
"""What tests of recording share. selftests/programs/puppet.c lists the puppet's commands."""
import contextlib
import fcntl
import os
import shutil
import signal
import subprocess
import termios
import time

from lib import xcap

PUPPET = xcap.PROGRAMS / "puppet"
NOBODY = 65534
# Of xcap_start().
RING = 4


class Case(xcap.Case):
    def puppet(self, *words, **options):
        """The numbers that it prints."""
        return [int(line) for line in self.run_command(PUPPET, *words, **options).stdout.split()]

    def record(self, *words, flags=(), **options):
        return self.xcapctl("record", *flags, "--", PUPPET, *words, **options)

    def launch(self, *words, **options):
        """In the background, with all that it starts ended after the test."""
        options = {"cwd": self.dir, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE,
                   "stderr": subprocess.PIPE, "text": True, "start_new_session": True, **options}
        process = self.enterContext(subprocess.Popen([str(word) for word in words], **options))
        self.addCleanup(self.end_group, process)
        return process

    @staticmethod
    def end_group(process):
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)

    def reached(self, process):
        """The next number from the puppet; at a `wait`, that is its pid."""
        line = process.stdout.readline()
        self.assertTrue(line, "the puppet has ended")
        return int(line)

    @staticmethod
    def resume(process):
        process.stdin.write("\n")
        process.stdin.flush()

    @staticmethod
    def suspend(process):
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)

    def finish(self, process, status=0):
        """Lets it pass every `wait`. Returns its messages."""
        errors = process.communicate(timeout=xcap.TIMEOUT)[1]
        self.assertEqual(process.returncode, status, errors)
        return errors

    def wait_until(self, condition):
        """A file that it asks about need not be there yet."""
        deadline = time.monotonic() + xcap.TIMEOUT
        while True:
            with contextlib.suppress(FileNotFoundError):
                if condition():
                    return
            self.assertLess(time.monotonic(), deadline, "waited in vain")
            time.sleep(0.01)

    def dump(self, **options):
        return self.xcapctl("dump", "-o", "trace.bin", **options)

    def calls(self, *words):
        return {name: function["calls"] for name, function in self.functions(*words).items()}

    def comments(self, *words):
        return [(each["value"], each["text"]) for each in self.json("info", *words)["comments"]]

    def assert_has(self, document, **wanted):
        self.assertEqual({key: document[key] for key in wanted}, wanted)

    def assert_one_line(self, done, pattern):
        self.assertRegex(done.stderr, rf"\Axcapctl: [^\n]*({pattern})[^\n]*\n\Z")

    def nobody(self, *groups):
        """Options that run ./xcapctl and ./puppet as that user, who may not reach the tree."""
        if os.geteuid():
            self.skipTest("changing the user takes root")
        if not (self.dir / "puppet").exists():
            self.dir.chmod(0o777)
            for path in (PUPPET, xcap.BUILD / "bin/xcapctl", xcap.BUILD / "lib/libxcap.so.1"):
                shutil.copy(path, self.dir)
        return {"user": NOBODY, "group": NOBODY, "extra_groups": groups,
                "env": {"PATH": f"{self.dir}:/usr/bin:/bin", "LD_LIBRARY_PATH": str(self.dir),
                        **xcap.SOURCES}}

    def on_terminal(self, *words, columns=80, rows=24):
        """Starts it with a new terminal as its own. Returns the process and the other end."""
        master, slave = os.openpty()
        termios.tcsetwinsize(slave, (rows, columns))
        process = self.launch(*words, stdin=slave, stdout=slave, stderr=slave,
                              preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        os.close(slave)
        return process, self.enterContext(open(master, "r+b", 0))

    def screen(self, *words, status=0, **size):
        """All that xcapctl shows on a terminal."""
        process, terminal = self.on_terminal("xcapctl", *words, **size)
        shown = b""
        # Its end reads as EIO.
        with contextlib.suppress(OSError):
            while part := terminal.read(65536):
                shown += part
        self.assertEqual(process.wait(xcap.TIMEOUT), status, shown)
        return shown.decode().replace("\r\n", "\n")
