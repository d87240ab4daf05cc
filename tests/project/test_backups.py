"""Labels and corrections survive a damaged database, and a mistake."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from napari_cellpheno import CellphenoError, Project
from napari_cellpheno.project import list_backups, restore_backup
from napari_cellpheno.project.storage import backups


def labels_of(folder):
    with Project.open(folder) as project:
        return project.labels.by_field()


def damage_table(folder, table):
    """Overwrite the first page of one table, as a failing disk might."""
    path = folder / "project.sqlite"
    with closing(sqlite3.connect(path)) as database:
        [(page,)] = database.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table])
        [(size,)] = database.execute("PRAGMA page_size")
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)


@pytest.fixture
def closed(labelled):
    """The folder of a labelled project, and its labels."""
    labels = labelled.labels.by_field()
    labelled.close()
    return labelled.folder, labels


@pytest.mark.parametrize("content", [b"", b"not a database" * 100, None])
def test_a_destroyed_database_is_restored_by_one_command(closed, content, cellpheno, tmp_path):
    folder, labels = closed
    database = folder / "project.sqlite"
    database.unlink() if content is None else database.write_bytes(content)
    assert "cellpheno restore" in cellpheno("train", folder, code=1)
    assert "from the backup of" in cellpheno("restore", folder)
    assert labels_of(folder) == labels
    cellpheno("export", folder, "--cells", tmp_path / "cells.csv")


@pytest.mark.parametrize("table", ["history", "audit", "fields", "plates", "settings"])
def test_labels_newer_than_any_backup_outlive_damage_to_another_table(closed, table):
    folder, _ = closed
    shutil.copytree(folder / "backups", folder / "earlier")
    with Project.open(folder) as project:
        project.labels.set_whole(project.catalog.fields()[:1], project.phenotypes.add("Late"))
        labels = project.labels.by_field()
    shutil.rmtree(folder / "backups")
    (folder / "earlier").rename(folder / "backups")
    damage_table(folder, table)
    assert "from the damaged database" in restore_backup(folder)
    assert labels_of(folder) == labels
    assert len(list((folder / "backups").glob("damaged-*"))) == 1


def test_labels_are_exported_although_the_history_is_damaged(closed, cellpheno, tmp_path):
    folder, labels = closed
    damage_table(folder, "history")
    cellpheno("export", folder, "--labels", tmp_path / "labels.csv")
    assert len(pd.read_csv(tmp_path / "labels.csv")) == sum(map(len, labels.values()))
    assert "cellpheno restore" in cellpheno("undo", folder, code=1)


def test_with_no_backup_the_labels_are_still_written_out(closed):
    folder, labels = closed
    shutil.rmtree(folder / "backups")
    damage_table(folder, "settings")
    with pytest.raises(CellphenoError, match=r"rescued-labels\.csv"):
        restore_backup(folder)
    rescued = pd.read_csv(folder / "backups" / "rescued-labels.csv")
    assert len(rescued) == sum(map(len, labels.values()))
    assert set(rescued.field) >= {"B02_s1", "D09_s1"}
    assert "Mitotic" in set(rescued.phenotype)


def test_going_back_can_itself_be_taken_back(closed, cellpheno):
    folder, labels = closed
    with Project.open(folder) as project:
        project.phenotypes.delete(project.phenotypes.find("Mitotic"))
        late = project.phenotypes.add("Late")
        fewer = project.labels.by_field()
    total = sum(map(len, labels.values()))
    number = [each.labels for each in list_backups(folder)].index(total) + 1
    assert str(total) in cellpheno("restore", folder, "--list")
    cellpheno("restore", folder, "--backup", number)
    assert labels_of(folder) == labels
    cellpheno("restore", folder, "--backup", 1)
    assert labels_of(folder) == fewer
    cellpheno("restore", folder, "--backup", number)
    with Project.open(folder) as project:
        assert project.phenotypes.add("Another").id > late.id, "a model may know that id"


def test_a_damaged_correction_is_restored(project):
    field = project.catalog.fields()[0]
    mask = np.zeros((448, 448), np.int32)
    mask[20:40, 20:40] = 1
    project.correct_masks(field, {"Nuclei": mask, "Cells": mask})
    path = project.catalog.path(project.catalog.field(field.id), "corrected")
    project.close()
    path.write_bytes(b"cut short")
    with Project.open(project.folder) as again:
        assert "cellpheno restore" in again.refresh(field.id).error
        assert "Nothing else was changed" in restore_backup(again.folder)
        assert again.refresh(field.id).cells == 1


def test_backups_roll_and_keep_one_for_each_day(project, monkeypatch):
    monkeypatch.setattr(backups, "_EVERY_S", 0)
    project.phenotypes.add("First")
    [first] = list_backups(project.folder)
    old = [f"at_2020010{day}-{hour}0000-000000_0.sqlite" for day in (1, 2) for hour in (10, 11)]
    for name in old:
        shutil.copy(first.path, first.path.with_name(name))
    for number in range(12):
        project.phenotypes.add(f"Phenotype {number}")
    names = [backup.path.name for backup in list_backups(project.folder)]
    assert names[10:] == [old[3], old[1]]
