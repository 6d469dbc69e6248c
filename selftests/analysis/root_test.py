#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""The root cause that `slow` names, on traces whose every time is planted."""
import contextlib

from format.story import FAULTS, HIDDEN, IRQ, NET_RX, Story
from lib import puppet, tap
from lib.xcap import MS

SLOW = 25
PAUSE, RESUME = 13, 14


class Case(puppet.Case):
    def begin(self, source="kmod", kernel_work=True):
        self.story = Story(source, kernel_work=kernel_work)
        self.main = self.story.thread(100, "main")
        return self.main

    def requests(self, slow, usual=lambda: None, count=40):
        """Requests of 1 ms and `usual`. One of them does `slow` instead of that."""
        for index in range(count):
            with self.main.call("request"):
                self.main.work(MS, "parse")
                (slow if index == SLOW else usual)()
        self.story.write(self.dir / "trace.bin", slices=50)

    def inside(self, function, action):
        def run():
            with self.main.call(function):
                action()
        return run

    def text(self, *words):
        return " ".join(self.xcapctl("slow", *(words or ("request", "-n", 1))).stdout.split())

    def assert_root(self, kind, frames, excess_ms, detail=None, thread="main", says=()):
        call, = self.json("slow", "request", "-n", 1)["calls"]
        self.assertEqual(call["index"], SLOW)
        self.assert_has(call["root"], kind=kind, frames=frames, thread=thread, detail=detail)
        self.assertAlmostEqual(call["root"]["excess_ns"], excess_ms * MS, delta=100)
        self.assertEqual(sum(step["ns"] for step in call["path"]), call["duration_ns"])
        for phrase in says:
            self.assertIn(phrase, self.text())
        return call


@contextlib.contextmanager
def waiting(thread, waker, call=None, on=None, **how):
    """The thread is blocked while the waker runs the block. The waker must not be ahead of it."""
    with thread.syscall(call, on) if call else contextlib.nullcontext():
        waker.now = max(waker.now, thread.now)
        yield
        thread.blocked(waker.now - thread.now - 1, waker, **how)
        waker.now += 1


class OneThread(Case):
    def test_siblings_each_have_their_own_share(self):
        main = self.begin()
        self.requests(lambda: (main.work(55 * MS, "a"), main.work(45 * MS, "b")))
        call = self.assert_root("work", ["a", "request"], 55,
                                "1 call, where there are usually none",
                                says=["cause: main ran for 55.0 ms in a < request",
                                      "also: main ran for 45.0 ms in b < request"])
        self.assertEqual([factor["excess_ns"] for factor in call["factors"]], [55 * MS, 45 * MS])

    def test_an_operation_is_not_scattered_over_its_helpers(self):
        main = self.begin()

        def slow():
            with main.call("rehash"):
                for helper in "abcde":
                    main.work(20 * MS, helper)
            main.preempted((HIDDEN, 30 * MS))
        self.requests(slow)
        self.assert_root("work", ["rehash", "request"], 100, "1 call, where there are usually none",
                         says=["a has 20.0 ms, b has 20.0 ms", "also: main waited 30.0 ms for a"])

    def test_more_calls_than_usual(self):
        main = self.begin()

        def search(times):
            return lambda: [main.work(MS // 10, "search") for _ in range(times)]
        self.requests(search(1000), search(10))
        self.assert_root("work", ["search", "request"], 99, "1,000 calls instead of the usual 10")

    def test_the_usual_wait_is_not_blamed(self):
        main = self.begin()
        vsync = self.inside("present", lambda: main.blocked(14 * MS, source="timer"))
        self.requests(lambda: (vsync(), main.work(5 * MS)), vsync)
        self.assert_root("work", ["request"], 5, "1 call, as usual")

    def test_recursion_is_folded(self):
        main = self.begin()

        def walk():
            with contextlib.ExitStack() as stack:
                for _ in range(3000):
                    stack.enter_context(main.call("walk"))
                    main.work(10_000)
                main.work(50 * MS, "visit")
        self.requests(walk)
        call = self.assert_root("work", ["visit", "walk", "request"], 50,
                                "1 call, where there are usually none")
        self.assertLessEqual(len(call["path"]), 5)

    def test_page_faults_take_only_their_part(self):
        main = self.begin()
        self.requests(self.inside("fill", lambda: [
            main.faults(250, MS * 8 // 10, span=MS) for _ in range(100)]))
        call = self.assert_root("page_fault", ["fill", "request"], 80,
                                "25,000 faults in anonymous memory")
        self.assert_has(call["factors"][1], kind="work", frames=["fill", "request"])
        self.assertAlmostEqual(call["factors"][1]["excess_ns"], 20 * MS, delta=1000)

    def test_an_interrupt_among_page_faults_does_not_make_them_fewer(self):
        main = self.begin()

        def fill():
            main.work(45 * MS)
            with main.interrupted(IRQ, "timer"):
                main.work(10 * MS)
            main.work(45 * MS - 2)
            main.event(FAULTS, other=1000, value=(100 * MS) << 32 | 100 * MS, data="[heap]")
        self.requests(self.inside("fill", fill))
        self.assert_root("page_fault", ["fill", "request"], 90, "1,000 faults in [heap]")

    def test_long_system_call(self):
        main = self.begin()

        def read():
            with main.syscall("read /dev/urandom", "device"):
                main.work(300 * MS)
        self.requests(self.inside("reseed", read))
        self.assert_root("syscall", ["reseed", "request"], 300, "read /dev/urandom")

    def test_waits_by_what_ended_them(self):
        cases = [
            ("io", "fdatasync /log", "fdatasync /log", "file", dict(reason="io", source="block")),
            ("io", "fsync /log", "fsync /log", "file", dict(reason="uninterruptible", waker=300)),
            ("sleep", "nanosleep", "nanosleep", None, dict(source="timer")),
            ("sleep", "read 10.0.0.1:80", "read 10.0.0.1:80", "socket", dict(source="timer")),
            ("external", "the network, in read 10.0.0.1:80", "read 10.0.0.1:80", "socket",
             dict(source="network", waker=300)),
            ("external", "other (pid 300), in read pipe", "read pipe", "pipe", dict(waker=300)),
            ("external", "other (pid 300), in read 127.0.0.1:1", "read 127.0.0.1:1", "socket",
             dict(source="loopback", waker=300)),
            ("unknown", "a wait in pause that nothing in the trace ends", "pause", None, {})]
        for kind, detail, call, on, how in cases:
            with self.subTest(detail):
                main, other = self.begin(), self.story.thread(300, "other", 300)

                def wait():
                    with main.syscall(call, on):
                        main.blocked(70 * MS, **{**how, "waker": how.get("waker") and other})
                self.requests(self.inside("fetch", wait))
                self.assert_root(kind, ["fetch", "request"], 70, detail)

    def test_major_faults(self):
        main = self.begin()

        def read():
            for _ in range(12):
                with main.major_fault("/data/index"):
                    main.blocked(5 * MS, reason="io", source="device")
        self.requests(self.inside("lookup", read))
        self.assert_root("io", ["lookup", "request"], 60, "12 major faults in /data/index")

    def test_a_major_fault_that_blocks_twice_counts_once(self):
        main = self.begin()

        def read():
            for _ in range(12):
                with main.major_fault("/data/index"):
                    main.blocked(1 * MS, source="device")
                    main.blocked(4 * MS, reason="io", source="device")
        self.requests(self.inside("lookup", read))
        self.assert_root("io", ["lookup", "request"], 60, "12 major faults in /data/index")

    def test_everyone_who_had_the_cpu_is_named(self):
        main = self.begin()
        self.story.thread(300, "first", 300)
        self.story.thread(400, "second", 400)
        self.requests(self.inside("draw", lambda: (
            main.preempted((300, 40 * MS), (400, 15 * MS)),
            main.preempted((400, 25 * MS), (300, 3 * MS)))))
        call = self.assert_root("preempted", ["draw", "request"], 83,
                                "first (pid 300) for 43.0 ms, second (pid 400) for 40.0 ms")
        self.assertIn("accounts for 43.0 ms of the 83.0 ms", call["causes"][0]["text"])

    def test_throttling_does_not_blame_the_bystander(self):
        main = self.begin()
        self.story.thread(300, "bystander", 300)
        self.requests(lambda: [self.inside(name, lambda: main.throttled(45 * MS, "/tight", 300))()
                               for name in ("a", "b")] + [main.work(60 * MS, "c")])
        self.assert_root("throttled", ["request"], 90, "cgroup /tight")
        self.assertNotIn("bystander", self.text())

    def test_interrupt(self):
        main = self.begin()

        def storm():
            with main.interrupted(IRQ, "eth0"):
                main.work(30 * MS)
        self.requests(self.inside("draw", storm))
        self.assert_root("interrupt", ["draw", "request"], 30, "irq eth0")

    def test_pause_by_the_runtime(self):
        main, collector = self.begin(), self.story.thread(101, "collector")

        def stop():
            main.work(10)
            main.event(PAUSE, other=self.story.number("functions", "GC suspension"))
            with waiting(main, collector):
                collector.work(40 * MS, "mark")
            main.event(RESUME)
            main.work(10)
        self.requests(stop)
        self.assert_root("gc", ["GC suspension", "request"], 40)


class Sources(Case):
    def test_under_perf_every_wait_is_sleep(self):
        main = self.begin("perf")
        self.requests(self.inside("fetch", lambda: main.blocked(70 * MS)))
        self.assert_root("sleep", ["fetch", "request"], 70,
                         says=["every wait counts as sleep", "The kernel module and BPF can"])

    def test_with_no_source_it_is_unknown(self):
        main = self.begin("none")
        self.requests(lambda: main.work(70 * MS, "fetch"))
        root = self.json("slow", "request")["calls"][0]["root"]
        self.assert_has(root, kind="unknown", frames=["fetch", "request"], excess_ns=70 * MS)
        self.assertIn("perf tell apart", root["detail"])

    def test_a_trace_without_system_calls_goes_by_the_softirq(self):
        for vector, kind in (NET_RX, "external"), (4, "io"), (1, "sleep"):
            main = self.begin(kernel_work=False)
            self.requests(self.inside("fetch", lambda: main.blocked(70 * MS, vector=vector)))
            self.assert_root(kind, ["fetch", "request"], 70,
                             "the network" if vector == NET_RX else None,
                             says=["this trace has no system calls"])


class SeveralThreads(Case):
    def test_chain_to_the_holder_of_a_lock(self):
        main = self.begin()
        worker, flusher = self.story.thread(101, "worker"), self.story.thread(102, "flusher")

        def hand_over(slow):
            with waiting(main, worker, "futex done", "futex"):
                with worker.call("lookup"):
                    if slow:
                        with waiting(worker, flusher, "futex table", "lock"):
                            with flusher.call("slow_disk"), flusher.syscall("nanosleep"):
                                flusher.blocked(300 * MS, source="timer")
                            flusher.work(1000, "update_stats")
                worker.work(1000, "send_reply")
        self.requests(lambda: hand_over(True), lambda: hand_over(False))
        self.assert_root("sleep", ["slow_disk"], 300, "nanosleep", "flusher", says=[
            "#25 took 301 ms, typically 1.00 ms",
            "waited for worker (on `done`), which waited for the lock `table`, held by flusher",
            "cause: flusher slept for 300 ms in slow_disk: nanosleep"])

    def test_only_what_the_waker_did_during_the_wait_counts(self):
        main, helper = self.begin(), self.story.thread(200, "helper", 200)

        def wait():
            helper.work(main.now - 30 * MS // 2, "earlier")
            with waiting(main, helper, "read 127.0.0.1:9", "socket", source="loopback"):
                helper.now = main.now - 15 * MS
                helper.work(95 * MS, "compress")
            helper.work(200 * MS, "later")
        self.requests(wait)
        call = self.assert_root("work", ["compress"], 80, None, "helper",
                                says=["waited for helper (in read 127.0.0.1:9)"])
        self.assert_has(call["root"], pid=200, tid=200)

    def test_the_threads_of_a_pool_are_compared_with_each_other(self):
        main = self.begin()
        usual, other = self.story.thread(101, "pool-1"), self.story.thread(102, "pool-2")

        def job(thread, extra):
            with waiting(main, thread):
                thread.work(50 * MS, "render")
                thread.work(extra, "save")
        self.requests(lambda: job(other, 10 * MS), lambda: job(usual, 1))
        self.assert_root("work", ["save"], 10, "1 call, as usual", "pool-2")

    def test_two_threads_that_seem_to_wait_for_each_other(self):
        main, other = self.begin(), self.story.thread(101, "other")

        def wait():
            other.work(1, "start")
            other.now = main.now
            other.blocked(50 * MS, main)
            main.blocked(50 * MS, other)
        self.requests(wait)
        call = self.json("slow", "request")["calls"][0]
        self.assertEqual(sum(step["ns"] for step in call["path"]), call["duration_ns"])


class Tail(Case):
    def serve(self, count, slow):
        main = self.begin()
        for index in range(count):
            with main.call("request"):
                main.work(1000 + index % 7, "parse")
                slow(main, index)
        self.story.write(self.dir / "trace.bin")

    def test_roots_of_all_calls_above_p99(self):
        def slow(main, index):
            if index % 500 == 1:
                main.work(MS + index, "rehash")
            elif index % 125 == 0:
                with main.call("flush_log"), main.syscall("fdatasync /log", "file"):
                    main.blocked(3 * MS + index, reason="io", source="block")
        self.serve(4999, slow)
        found = self.json("slow", "request")
        self.assert_has(found, tail_calls=50, tail_examined=50)
        self.assertEqual([(each["kind"], each["frames"], each["calls"]) for each in found["tail"]],
                         [("io", ["flush_log", "request"], 40),
                          ("work", ["rehash", "request"], 10)])
        self.assertEqual(found["tail"][0]["excess_ns"], 40 * 3 * MS + sum(range(0, 4999, 125)))
        self.assertRegex(self.text(), r"Of 50 calls at or above p99 \(1.00 ms\): "
                         "80% waited for the disk in flush_log < request 20% ran for longer in")

    def test_preemption_counts_as_one_cause_wherever_it_falls(self):
        def slow(main, index):
            if index % 100 == 0:
                with main.call("draw"), main.call(f"part{index}"):
                    main.preempted((HIDDEN, MS + index))
        self.serve(999, slow)
        cause, = self.json("slow", "request")["tail"]
        self.assert_has(cause, kind="preempted", frames=["draw", "request"], calls=10)

    def test_a_tail_that_is_too_long_is_marked(self):
        self.serve(110_000, lambda main, index: None)
        self.assert_has(self.json("slow", "request"), tail_calls=1101, tail_examined=1000)
        self.assertIn("Of the slowest 1,000 of the 1,101 calls", self.text())


class Idle(Case):
    def test_functions_that_wait_for_work_are_passed_over(self):
        for call, on in ("epoll_wait", "other"), ("futex queue", "futex"), ("read pipe", "pipe"):
            main, client = self.begin(), self.story.thread(300, "client", 300)
            for index in range(40):
                with main.call("turn"):
                    with main.call("next_event"), main.syscall(call, on):
                        main.blocked((900 if index % 9 == 0 else 1) * MS, client)
                    main.work((20 if index == SLOW else 1) * MS, "request")
            self.story.write(self.dir / "trace.bin")
            self.assert_has(self.json("slow"), function="request", others=[])
            self.assertRegex(self.text("-n", 1), "passed over, such as .*next_event")

    def test_waiting_for_an_answer_or_a_lock_is_not_waiting_for_work(self):
        for on in "futex", "lock":
            main, worker = self.begin(), self.story.thread(101, "worker")

            def ask(ns):
                if on == "futex":
                    main.event(1, other=worker.tid)
                with waiting(main, worker, "futex done", on):
                    worker.work(ns)
            self.requests(lambda: ask(90 * MS), lambda: ask(MS))
            self.assert_has(self.json("slow"), function="request")

    def test_under_perf_libc_names_the_wait(self):
        main = self.begin("perf")
        for index in range(40):
            with main.call("turn"):
                with main.call("epoll_wait"):
                    main.blocked((900 if index % 9 == 0 else 1) * MS)
                main.work((20 if index == SLOW else 1) * MS, "request")
        self.story.write(self.dir / "trace.bin")
        self.assert_has(self.json("slow"), function="request", others=[])


tap.main()
