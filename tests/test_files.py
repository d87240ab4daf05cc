"""Files are replaced whole, and tables open correctly in other programs."""

import errno
import sys
from pathlib import Path

import pandas as pd
import psutil
import pyarrow as pa
import pytest

from napari_cellpheno import files
from napari_cellpheno.files import WriteError, replacing
from napari_cellpheno.plates import read_table
from napari_cellpheno.table_files import write_table

DOSES = {"dose, µM": ["0.3 µM", "β"], "cells": [12, 7]}


@pytest.fixture
def target(tmp_path, monkeypatch):
    """A file that holds "old". Retries do not wait."""
    monkeypatch.setattr(files, "_RETRY_DELAYS_S", (0, 0, 0))
    path = tmp_path / "wells.csv"
    path.write_bytes(b"old")
    return path


def refuse_renames(monkeypatch, times):
    refusals = [PermissionError(errno.EACCES, "Access is denied")] * times
    rename = Path.replace

    def replace(source, destination):
        if refusals:
            raise refusals.pop()
        return rename(source, destination)

    monkeypatch.setattr(Path, "replace", replace)


def test_a_rename_that_is_briefly_blocked_is_retried(target, monkeypatch):
    refuse_renames(monkeypatch, 3)
    with replacing(target) as partial:
        partial.write_bytes(b"new")
    assert target.read_bytes() == b"new"
    assert list(target.parent.iterdir()) == [target]


def test_a_file_that_another_program_holds_is_said_to_be_open(target, monkeypatch):
    if sys.platform != "win32":  # Windows refuses by itself
        refuse_renames(monkeypatch, 4)
    with target.open("rb"), pytest.raises(WriteError, match=r"wells\.csv: it is open in Excel"):
        write_table(target, [pa.table(DOSES)])
    assert target.read_bytes() == b"old"
    assert list(target.parent.iterdir()) == [target]


def test_a_folder_that_cannot_be_made_is_not_said_to_be_open(target):
    with pytest.raises(WriteError, match="that you may write there"):
        write_table(target / "cells.csv", [pa.table(DOSES)])


@pytest.mark.parametrize("name", ["doses.csv", "doses.parquet"])
def test_a_table_is_closed_before_it_is_renamed(name, tmp_path, monkeypatch):
    open_files = []
    rename = Path.replace

    def replace(source, destination):
        if sys.platform != "win32":  # Windows refuses by itself
            open_files.extend(Path(file.path).name for file in psutil.Process().open_files())
        assert source.name not in open_files
        return rename(source, destination)

    monkeypatch.setattr(Path, "replace", replace)
    assert write_table(tmp_path / name, [pa.table(DOSES)] * 2) == 4
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_csv_tells_excel_its_encoding_and_other_readers_ignore_that(tmp_path):
    path = tmp_path / "doses.csv"
    write_table(path, [pa.table(DOSES)])
    assert path.read_bytes() == '\ufeff"dose, µM","cells"\n"0.3 µM",12\n"β",7\n'.encode()
    for read in (pd.read_csv, read_table):
        assert read(path).to_dict("list") == DOSES
