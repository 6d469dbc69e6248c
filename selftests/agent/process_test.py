#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""The agent through a process's life: start, fork, exec, lost descriptors and exit."""
import errno
import os
import re
import shutil
import signal
from pathlib import Path

from agent import live
from agent.live import BUILT
from lib import tap


class Start(live.Case):
    def test_run_becomes_the_command(self):
        subject = self.under_run()
        self.assertEqual(subject.pid, subject.process.pid)
        start_time = Path(f"/proc/{subject.pid}/stat").read_text().split()[21]
        self.assertEqual(live.sockets(),
                         [Path(f"/dev/shm/xcap-0/agent-{subject.pid}-{start_time}")])
        subject.send("exit", 7)
        self.assertEqual(subject.finish(), 7)
        self.assertEqual(live.sockets(), [])

    def test_run_fails_as_a_shell_does(self):
        self.xcapctl("run", "--", "./absent", status=127)
        self.xcapctl("run", "--", "/dev/null", status=126)
        done = self.xcapctl("run", "--plugin", "absent", "--", BUILT / "plain", status=125)
        self.assertIn("library missing", done.stderr)
        self.assertEqual((done.stdout, live.sockets()), ("", []))

    def test_static_program(self):
        source = "#include <xcap/xcap.h>\nint main(void) { return -xcap_agent_start(); }"
        self.run_command("xcap-cc", "gcc", "-static", "-xc", "-", "-o", "static", input=source)
        done = self.xcapctl("run", "--", "./static", status=errno.ENOSYS)
        self.assertIn("linked statically", done.stderr)

    def test_data_survives_the_environment(self):
        log = self.log(words="echo a=b;c\\d\\")
        self.under_run(log.option)
        self.assertEqual(Path(f"{log.path}.data").read_text(), log.data + "\0")
        self.assertEqual(log.lines("attach")[0][1], "1")

    def test_only_when_asked(self):
        subject = self.alone()
        self.assertEqual(len(os.listdir(f"/proc/{subject.pid}/task")), 1)
        self.assertEqual([subject.do("start"), subject.do("start")], [0, 0])
        self.assertEqual(len(os.listdir(f"/proc/{subject.pid}/task")), 2)
        self.assertEqual(self.plugins(subject.pid), [])
        self.assertEqual(self.alone(XCAP_DISABLE="1").do("start"), -errno.EPERM)

    def test_plugins_from_the_environment(self):
        subject = self.alone(XCAP_PLUGINS=f"{live.WITNESS}={self.log().data};count=calls")
        self.assertEqual([plugin["name"] for plugin in self.plugins(subject.pid)],
                         ["witness", "count"])

    def test_registering(self):
        subject = self.alone()
        self.assertEqual([subject.do("register"), subject.do("register")], [0, -errno.EEXIST])
        subject.do("throw")
        self.assertEqual(subject.printed, ["thrown"])
        self.detach(subject, "own")
        subject.do("throw")
        self.assertEqual(subject.printed, [])

    def test_it_takes_no_signal_and_no_low_descriptor(self):
        subject = self.under_run()
        self.assertEqual(subject.do("open"), self.alone("plain").do("open"))
        tid, = set(os.listdir(f"/proc/{subject.pid}/task")) - {str(subject.pid)}
        status = Path(f"/proc/{subject.pid}/task/{tid}/status").read_text()
        blocked = int(re.search(r"SigBlk:\s*(\w+)", status)[1], 16)
        self.assertEqual({number for number in signal.valid_signals()
                          if not blocked >> number - 1 & 1}, {signal.SIGKILL, signal.SIGSTOP})


class Life(live.Case):
    def test_fork(self):
        log = self.log("exception")
        subject = self.under_run(log.option)
        parent = subject.pid
        subject.pid = subject.do("fork")
        self.assertEqual(log.lines("forked"), [["forked", str(subject.pid)]])
        subject.do("throw", 1)
        self.detach(subject)
        subject.do("throw", 2)
        self.assertEqual(subject.do("_exit", 0), 0)
        self.assertEqual(live.sockets(), live.sockets(parent))
        subject.do("throw", 3)
        self.assertEqual([line[2] for line in log.lines("exception")], ["1", "3"])
        self.assertEqual(len(self.plugins(parent)), 1)

    def test_exec(self):
        subject = self.under_run(self.log().option)
        self.attach(subject, self.log())
        descriptors = len(os.listdir(f"/proc/{subject.pid}/fd"))
        self.assertEqual(subject.do("exec"), subject.pid)
        self.assertLessEqual(len(os.listdir(f"/proc/{subject.pid}/fd")), descriptors)
        self.assertEqual(len(self.plugins(subject.pid)), 1)

    def test_exec_without_the_agent(self):
        subject = self.alone()
        subject.do("start")
        subject.do("exec")
        self.assertIn("no agent", self.attach(subject, self.log(), status=1).stderr)
        self.xcapctl("ps")
        self.assertEqual(live.sockets(), [])

    def test_closed_descriptors(self):
        subject = self.under_run()
        subject.do("close")
        log = self.log("exception", words="quit")
        self.attach(subject, log)
        # Checking a number and closing it are two steps, so let it be done with the client's.
        live.until(lambda: len(os.listdir(f"/proc/{subject.pid}/fd")) == 6)
        other_end = subject.do("reuse")
        subject.do("throw")
        log.wait("detach")
        self.attach(subject, self.log())
        self.assertEqual(subject.do("intact", other_end), 1)

    def test_the_program_gets_the_numbers_that_it_expects(self):
        subject = self.under_run()
        self.assertEqual(subject.do("misplaced", 500), 0)
        for _ in range(5):
            self.assertEqual(subject.do("daemon", 5), 0)
            self.assertEqual(self.plugins(subject.pid), [])

    def test_removed_socket(self):
        subject = self.under_run()
        shutil.rmtree("/dev/shm/xcap-0")
        self.attach(subject, self.log())

    def test_changed_user(self):
        subject = self.under_run()
        self.assertEqual(subject.do("setuid", live.NOBODY), 0)
        live.until(lambda: list(Path(f"/dev/shm/xcap-{live.NOBODY}").glob("agent-*")))
        self.dir.chmod(0o777)
        xcapctl, witness = (shutil.copy(path, self.dir)
                            for path in (shutil.which("xcapctl"), live.WITNESS))
        self.run_command(xcapctl, "attach", subject.pid, witness, "--data", self.log().data,
                         user=live.NOBODY)
        self.detach(subject)

    def test_container(self):
        script = f"mount -t tmpfs none /dev/shm && exec xcapctl run -- {BUILT / 'plain'}"
        subject = live.Subject(self, ["unshare", "-mpf", "--mount-proc", "sh", "-c", script])
        self.assertEqual((subject.pid, live.sockets()), (1, []))
        outer = subject.process.pid
        subject.pid = int(Path(f"/proc/{outer}/task/{outer}/children").read_text())
        log = self.log("exception")
        self.attach(subject, log)
        subject.do("throw", 4)
        self.assertEqual(log.lines("exception"), [["exception", "i", "4"]])

    def test_it_does_not_outlive_the_last_thread(self):
        log = self.log("process_exit")
        subject = self.under_run(log.option)
        subject.do("leave")
        self.assertEqual(len(self.plugins(subject.pid)), 1)
        self.assertEqual(subject.finish(), 0)
        self.assertEqual(log.lines()[1:], [["process_exit"], ["detach", live.AT_EXIT]])
        self.assertEqual(live.sockets(), [])

    def test_ps_clears_what_a_crash_left(self):
        crashed, alive = self.under_run(), self.under_run()
        crashed.destroy()
        self.assertEqual(len(live.sockets()), 2)
        self.xcapctl("ps")
        self.assertEqual((live.sockets(crashed.pid), len(live.sockets(alive.pid))), ([], 1))

    def test_a_socket_under_another_start_time_is_not_taken(self):
        subject, other = self.alone(), self.under_run()
        os.link(live.sockets(other.pid)[0], f"/dev/shm/xcap-0/agent-{subject.pid}-1")
        self.assertIn("no agent", self.attach(subject, self.log(), status=1).stderr)


if __name__ == "__main__":
    tap.main()
