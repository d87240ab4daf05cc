"""What a window leaves behind when it, a dock or a project is closed: no thread, no open file."""

import shutil
import threading
from pathlib import Path

import psutil
import pytest
from qtpy.QtCore import QEvent
from qtpy.QtWidgets import QApplication

from napari_cellpheno import Project, classifiers


def queue_threads():
    return {thread for thread in threading.enumerate() if thread.name.startswith("cellpheno-ui")}


def is_open(folder):
    """Whether this process holds any file of the folder."""
    return any(folder in Path(file.path).parents for file in psutil.Process().open_files())


def close_dock(user, dock):
    user.viewer.window.remove_dock_widget(dock)
    user.wait()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def test_closing_the_window_ends_its_threads_and_closes_its_project(new_user, labelled):
    labelled.close()
    others = queue_threads()
    user = new_user()
    user.open(labelled.folder)
    user.press(user.go_to("Phenotypes").gallery_button)
    assert is_open(labelled.folder)
    assert queue_threads() - others
    user.close()
    user.process_until(lambda: queue_threads() <= others)
    assert not is_open(labelled.folder)


@pytest.mark.slow
def test_a_replaced_project_closes_after_its_last_job(user, project, measured_once, tmp_path):
    project.close()
    user.open(project.folder)
    first, allowed, read = user.session.project, threading.Event(), []
    queue = user.session.new_queue(user.plate)
    queue.submit(lambda _: allowed.wait(60) and read.extend(first.catalog.fields()))
    second = shutil.copytree(measured_once, tmp_path / "second")
    user.plate.open(second)
    user.process_until(lambda: not user.session.long_job.busy)
    assert user.session.project.folder == second
    assert is_open(project.folder)
    allowed.set()
    user.wait(lambda: not is_open(project.folder))
    assert len(read) == 6
    assert is_open(second)


def test_a_project_that_cannot_be_shown_is_closed(user, tmp_path):
    empty = Project.open(tmp_path / "empty", create=True)
    user.session.open(lambda _: empty)
    user.wait(lambda: not is_open(empty.folder))
    assert user.session.project is None
    assert "plate" in user.message


@pytest.mark.slow
def test_reopening_a_dock_leaves_no_thread_behind(user, labelled):
    user.open(labelled.folder)
    before = queue_threads()
    for _ in range(3):
        user.press(user.go_to("Phenotypes").gallery_button)
        gallery = user.go_to("Gallery")
        assert gallery.grid.tiles
        assert queue_threads() - before
        close_dock(user, gallery)
        user.process_until(lambda: queue_threads() <= before)
    user.session.undo()
    user.wait()
    assert not user.session.counts


def test_a_dock_can_be_closed_while_its_job_runs(user, labelled):
    user.open(labelled.folder)
    dock, allowed = user.go_to("Gallery"), threading.Event()
    user.session.start(
        lambda *_: allowed.wait(60), lambda _: user.session.show_info(dock.hint.text())
    )
    user.viewer.window.remove_dock_widget(dock)
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    allowed.set()
    user.wait()
    assert "press Fetch" in user.message


@pytest.mark.slow
def test_closing_the_window_stops_a_final_fit_at_the_next_fold(new_user, labelled, monkeypatch):
    labelled.close()
    others = queue_threads()
    user = new_user()
    user.open(labelled.folder)
    cross_validate, closed, folds = classifiers.cross_validate, threading.Event(), []

    def pausing_in_the_first_fold(*arguments, progress, **options):
        def report(step, done, total):
            progress(step, done, total)
            folds.append(done)
            closed.wait(60)

        return cross_validate(*arguments, progress=report, **options)

    monkeypatch.setattr(classifiers, "cross_validate", pausing_in_the_first_fold)
    user.learning.classify()
    user.process_until(lambda: folds)
    user.close()
    assert is_open(labelled.folder), "the fit may still be using it"
    closed.set()
    user.process_until(lambda: queue_threads() <= others)
    assert folds == [0]
    assert not is_open(labelled.folder)
    assert not labelled.models.path(final=True).exists()


@pytest.mark.slow
def test_the_threshold_is_stored_once_for_a_drag_and_returns_with_its_project(
    user, labelled, measured_once, tmp_path, monkeypatch
):
    user.open(labelled.folder)
    slider, results, writes = user.go_to("Phenotypes").slider, user.session.project.results, []
    configure = results.configure

    def recording(**changes):
        writes.append((changes, threading.current_thread() is threading.main_thread()))
        configure(**changes)

    monkeypatch.setattr(results, "configure", recording)
    for percent in range(1, 61):
        slider.setValue(percent)
    user.wait(lambda: writes)
    assert writes == [({"min_confidence": 0.6}, False)]

    slider.setValue(70)
    user.open(shutil.copytree(measured_once, tmp_path / "other"))
    assert slider.value() == 0
    user.open(labelled.folder)
    assert (slider.value(), user.learning.threshold) == (70, 0.7)

    user.learning.choose_for_results("false_discovery_rate", 0.2)
    slider.setValue(80)
    user.close()
    stored = labelled.results.settings
    assert (stored.min_confidence, stored.false_discovery_rate) == (0.8, 0.2)
