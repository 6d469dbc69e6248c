# SPDX-License-Identifier: GPL-2.0
"""What tests of running processes share."""
import signal
from pathlib import Path

from lib import puppet


class Case(puppet.Case):
    def follow(self, pid, *flags, output="trace.bin", **options):
        """Returns `record -p` once its capture runs, which is when the file gets its name."""
        (self.dir / output).unlink(missing_ok=True)
        recorder = self.launch("xcapctl", "record", "--buffer", 8, "-o", output, *flags,
                               "-p", pid, **options)
        self.wait_until(lambda: recorder.poll() is not None or self.has_begun(output))
        if recorder.poll() is not None:
            self.fail(recorder.stderr.read())
        return recorder

    def has_begun(self, output):
        return (self.dir / output).exists() and (self.dir / output).stat().st_size

    def interrupt(self, recorder):
        recorder.send_signal(signal.SIGINT)
        return self.finish(recorder)

    def step(self, process):
        """Lets it go on to its next `wait`."""
        self.resume(process)
        return self.reached(process)

    @staticmethod
    def only_child(pid):
        return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
