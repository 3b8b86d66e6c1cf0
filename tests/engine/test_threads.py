"""The CPU engine's threads."""

import gc
import threading
import weakref

import numpy as np
import pytest

from gpucart.engine.cpu.threads import KernelThreads


def test_a_table_outlives_an_interrupt_while_a_thread_reads_it():
    started, released = threading.Event(), threading.Event()

    def work(queue, matrix):
        if threading.current_thread() is threading.main_thread():
            started.wait(30)
            raise KeyboardInterrupt
        started.set()
        released.wait(30)

    threads, X = KernelThreads(2), np.zeros((3, 3))
    alive = weakref.ref(X)
    with pytest.raises(KeyboardInterrupt):
        threads.run(2, work, threads.pin(X))
    threads.close()
    del threads, X
    gc.collect()
    try:
        assert alive() is not None
    finally:
        released.set()


def test_the_caller_does_the_work_if_no_thread_can_start():
    threads = KernelThreads(3)
    threads.close()  # as Python does when the main thread ends before the one that fits
    assert threads.each(abs, [-1, -2, -3]) == [1, 2, 3]
    assert list(threads.behind(abs, [-1, -2, -3], 2)) == [1, 2, 3]


def test_a_failure_on_another_thread_reaches_the_caller():
    threads, started = KernelThreads(2), threading.Event()

    def fail_elsewhere(_):
        if threading.current_thread() is not threading.main_thread():
            started.set()
            raise MemoryError
        started.wait(30)

    with pytest.raises(MemoryError):
        threads.run(2, fail_elsewhere)
    with pytest.raises(ZeroDivisionError):
        list(threads.behind(lambda item: 1 / item, [1, 0, 2], 1))
    threads.close()


def test_a_helping_caller_works_while_the_others_are_busy():
    threads, helped = KernelThreads(2), threading.Event()

    def negated(item):
        if threading.current_thread() is threading.main_thread():
            helped.set()
        return -item if helped.wait(30) else None

    assert list(threads.behind(negated, range(20), 1, helping=True)) == list(range(0, -20, -1))
    threads.close()
