# SPDX-License-Identifier: GPL-2.0
"""Runs a file's unittest cases, and prints TAP as the kselftest harness does."""
import sys
import unittest


class Result(unittest.TestResult):
    def report(self, test, verdict, directive="", details=""):
        for line in details.splitlines():
            print(f"# {line}")
        name = test.id().removeprefix("__main__.")
        self.reported = getattr(self, "reported", 0) + 1
        print(f"{verdict} {self.reported} {name}{directive}", flush=True)

    def addSuccess(self, test):
        self.report(test, "ok")

    def addSkip(self, test, reason):
        self.report(test, "ok", f" # SKIP {reason}")

    def addFailure(self, test, err):
        super().addFailure(test, err)
        self.report(test, "not ok", details=self.failures[-1][1])

    addError = addFailure

    def addSubTest(self, test, subtest, err):
        if err:
            self.addFailure(subtest, err)


def main():
    """Arguments select the tests whose names contain one of them."""
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{word}*" for word in sys.argv[1:]] or None
    result = Result()
    print("TAP version 13")
    loader.loadTestsFromModule(sys.modules["__main__"]).run(result)
    print(f"1..{getattr(result, 'reported', 0)}")
    sys.exit(0 if result.wasSuccessful() else 1)
