"""Killed runs, dead workers and full disks lose only the fields in flight."""

import errno
import shutil
import subprocess
import sys
import time

import distributed
import pytest
from threadpoolctl import threadpool_limits

from napari_cellpheno import CellphenoError, Project, open_plate, parallel


@pytest.fixture
def fresh(synthetic, tmp_path):
    with Project.open(tmp_path / "fresh", create=True) as project:
        project.add_plate(open_plate(synthetic.plate))
        project.set_plate_map(synthetic.plate_map)
        yield project


def export(project):
    project.results.export_cells(project.folder / "cells.csv", features=True)
    return (project.folder / "cells.csv").read_bytes()


def test_a_killed_run_resumes_to_the_same_export(fresh, project):
    command = [
        sys.executable,
        "-m",
        "napari_cellpheno",
        "run",
        "-o",
        fresh.folder,
        "--workers",
        "1",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        while child.poll() is None and not any(field.measured for field in fresh.catalog.fields()):
            time.sleep(0.005)
        child.kill()
    survivors = sum(field.measured for field in fresh.catalog.fields())
    assert survivors >= 1
    assert fresh.run(workers=3).reused == survivors
    assert export(fresh) == export(project)


def test_a_full_disk_stops_the_run_and_leaves_no_half_files(fresh, project, monkeypatch):
    room = iter(range(5, -99, -1))

    def fsync(file):
        if next(room) <= 0:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patched:
        patched.setattr("os.fsync", fsync)
        with pytest.raises(CellphenoError, match=r"Cannot write .*No space left"):
            fresh.run(workers=1)
    assert [field.state for field in fresh.catalog.fields()] == ["measured"] * 2 + ["pending"] * 4
    assert not list(fresh.folder.rglob("*.partial"))
    fresh.run()
    assert export(fresh) == export(project)


def clock_is_wines():
    """Before Python 3.13, Windows' clock ticks every 16 ms, but wine's every 100 ns."""
    is_coarse = len({time.time() for _ in range(1000)}) < 100
    return sys.platform == "win32" and sys.version_info < (3, 13) and not is_coarse


@pytest.mark.skipif(
    clock_is_wines(),
    reason="dask starts by waiting for five equal readings of the clock, which wine never gives",
)
def test_a_cluster_gives_the_same_export_though_a_worker_dies(fresh, labelled, synthetic):
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:

        def kill_a_worker(step, done, total):
            if done == 1:
                cluster.workers[0].process.process._process.kill()

        assert fresh.run(scheduler=cluster.scheduler_address, progress=kill_a_worker).measured == 6
        fresh.import_labels(synthetic.labels)
        fresh.train()
        fresh.classify(scheduler=cluster.scheduler_address)
    assert all(field.predictions for field in fresh.catalog.fields())
    labelled.train()
    assert export(fresh) == export(labelled)
    with pytest.raises(CellphenoError, match="Cannot reach a scheduler at nonsense://"):
        labelled.classify(scheduler="nonsense://127.0.0.1")


def test_processes_give_the_same_export(fresh, project, monkeypatch):
    monkeypatch.setattr(parallel, "_FEW_JOBS", 0)
    assert fresh.run(workers=2).measured == 6
    assert export(fresh) == export(project)


def test_a_process_of_our_own_gives_the_same_export(fresh, project):
    with threadpool_limits(3), parallel.owning_process():
        assert fresh.run(workers=1).measured == 6
    assert export(fresh) == export(project)


def test_a_project_works_after_it_is_moved_and_its_images_are_archived(synthetic, tmp_path):
    plate = shutil.copytree(synthetic.plate, tmp_path / "plate")
    with Project.open(tmp_path / "before", create=True) as project:
        project.add_plate(open_plate(plate))
        project.run(project.recipe_with(families=["shape"]))
        before = export(project)
    shutil.rmtree(plate)
    with Project.open((tmp_path / "before").rename(tmp_path / "after")) as project:
        assert project.run().reused == 6
        assert export(project) == before
