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
