"""Where projects go when the user has not said."""

import shutil
from pathlib import Path

import platformdirs
import pytest

from napari_cellpheno.project import open_anything


@pytest.fixture
def documents(tmp_path, monkeypatch):
    monkeypatch.delenv("CELLPHENO_HOME")
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    monkeypatch.setattr(platformdirs, "user_documents_path", lambda: tmp_path / "Documents")
    return tmp_path / "Documents"


def test_a_new_project_is_not_put_in_documents(documents, synthetic, tmp_path):
    with open_anything(synthetic.plate) as project:
        assert project.folder.parent == (tmp_path / "CellPheno").resolve()
    assert not documents.exists()


@pytest.mark.parametrize("moved", [False, True])
def test_a_project_in_documents_is_still_found(documents, synthetic, tmp_path, monkeypatch, moved):
    plate = shutil.copytree(synthetic.plate, tmp_path / "plate")
    with monkeypatch.context() as earlier:
        earlier.setenv("CELLPHENO_HOME", str(documents / "CellPheno"))
        with open_anything(plate) as first:
            first.phenotypes.add("Mitotic")
    with open_anything(plate.rename(tmp_path / "archive") if moved else plate) as project:
        assert project.folder == first.folder
        assert project.phenotypes.find("Mitotic")
