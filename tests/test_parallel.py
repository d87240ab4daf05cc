"""Where jobs run, and what a run does to the libraries that it shares with other code."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import cv2
import numpy as np
import psutil
import pytest
from threadpoolctl import ThreadpoolController

from napari_cellpheno import CellphenoError, parallel
from napari_cellpheno.parallel import in_long_run, in_parallel, no_inner_threads, owning_process

HOST_THREADS = 3


def blas_threads():
    """The limits of the BLAS libraries. Apple's Accelerate has none."""
    return {library["num_threads"] for library in blas_libraries().info()}


def blas_libraries():
    return ThreadpoolController().select(user_api="blas")


@pytest.fixture
def host():
    """A process whose other code wants three threads. Gives the libraries' state, to compare."""
    opencv_threads = cv2.getNumThreads()
    cv2.setNumThreads(HOST_THREADS)
    with blas_libraries().limit(limits=HOST_THREADS):
        yield blas_threads(), cv2.getNumThreads()
    cv2.setNumThreads(opencv_threads)


def process_ids(total, workers):
    done = dict(in_long_run(lambda _: os.getpid(), range(total), total, workers))
    assert sorted(done) == list(range(total))
    return [done[job] for job in range(total)]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_run_leaves_a_shared_process_after_its_first_job(host, workers):
    outcomes = in_long_run(lambda _: os.getpid(), range(20), 20, workers)
    assert next(outcomes) == (0, os.getpid())
    assert cv2.getNumThreads() == host[1]
    seen = [(pid, (blas_threads(), cv2.getNumThreads())) for _, pid in outcomes]
    assert len(seen) == 19
    assert all(pid != os.getpid() and state == host for pid, state in seen)


def test_a_few_jobs_start_no_process():
    assert set(process_ids(8, 2)) == {os.getpid()}


def test_in_a_process_of_our_own_only_a_long_run_moves(host, monkeypatch):
    with owning_process():
        assert set(process_ids(100, 2)) == {os.getpid()}
        monkeypatch.setattr(parallel, "_TRIAL_S", -1)
        assert set(process_ids(5, 2)) == set(process_ids(100, 1)) == {os.getpid()}
        assert set(process_ids(100, 2)) > {os.getpid()}
    assert (blas_threads(), cv2.getNumThreads()) == host


def test_a_product_has_the_same_bits_wherever_it_is_computed(host):
    rng = np.random.default_rng(0)
    left, right = rng.random((77, 700), np.float32), rng.random((700, 501), np.float32)
    with ThreadpoolController().limit(limits=1):
        expected = (left @ right).tobytes()

    def product(_):
        return (left @ right).tobytes()

    outcomes = [*in_parallel(product, range(4), 3), *in_long_run(product, range(9), 9, 2)]
    assert {bits for _, bits in outcomes} == {expected}


def test_the_limit_is_lifted_though_another_thread_leaves_last():
    """Not under `host`, whose thread threadpoolctl would let alone change the limits."""
    before = blas_threads()
    with ThreadPoolExecutor(1) as setter:
        limits = setter.submit(blas_libraries().limit, limits=HOST_THREADS).result()
    raised = blas_threads()
    try:
        with ThreadPoolExecutor(1) as other:
            with no_inner_threads:
                other.submit(no_inner_threads.__enter__).result()
            assert other.submit(blas_threads).result() <= {1}
            other.submit(no_inner_threads.__exit__).result()
            assert blas_threads() == raised
    finally:
        with ThreadPoolExecutor(1) as setter:
            setter.submit(limits.restore_original_limits).result()
    assert blas_threads() == before


def test_no_workers_are_refused():
    with pytest.raises(CellphenoError, match="Cannot run with 0 workers"):
        process_ids(3, 0)


def test_a_dead_process_ends_the_run_with_a_message():
    here = os.getpid()
    with pytest.raises(CellphenoError, match=r"A worker was stopped.*run it again"):
        list(in_long_run(lambda _: os.getpid() == here or os._exit(1), range(9), 9, 2))


def test_workers_do_not_outlive_a_killed_script_or_run_it_again(tmp_path):
    (tmp_path / "script.py").write_text(
        "import os, time\n"
        "from napari_cellpheno import parallel\n"
        "print('begun', flush=True)\n"
        "work = lambda _: time.sleep(0.05) or os.getpid()\n"
        "for _, worker in parallel.in_long_run(work, range(9999), 9999, 2):\n"
        "    print(worker, flush=True)\n",
        encoding="utf-8",
    )
    command = [sys.executable, tmp_path / "script.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        assert child.stdout.readline().strip() == b"begun"
        # The first job runs in the script, which on Windows may be a child of the launcher.
        script = psutil.Process(int(child.stdout.readline()))
        worker = psutil.Process(int(child.stdout.readline()))
        assert worker != script
        script.kill()
    deadline = time.monotonic() + 30
    with suppress(psutil.NoSuchProcess):
        while worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.02)
