"""The window asks before it replaces outlines or moves labels, and repairs a damaged project."""

from napari_cellpheno import Project
from napari_cellpheno.widgets.plate.dialogs import ConfirmDialog, RestoreDialog
from tests.project.test_format import outlines, unpack
from tests.project.test_identity import draw, labelled_images, start


def test_labels_of_a_replaced_image_wait_and_outlive_a_destroyed_database(user, tmp_path):
    start(tmp_path, ["B02", "B03", "B04"]).close()
    folder = tmp_path / "screen.cellpheno"
    (folder / "project.sqlite").write_bytes(b"not a database" * 100)
    user.open(folder)
    assert "More menu" in user.message
    user.plate.ask_to_restore(folder)
    user.accept(user.plate.findChild(RestoreDialog))
    assert "from the backup of" in user.message
    project = user.session.project
    assert labelled_images(project) == [(1, "on 1"), (2, "on 2"), (3, "on 3")]

    draw(tmp_path / "plate" / "B03_DNA.tif", 9)
    user.press(user.plate.run_button)
    assert "Set aside with replaced images: 1 label" in user.plate.hint.text()
    assert labelled_images(project) == [(1, "on 1"), (3, "on 3")]
    user.choose(user.plate.fill_menu, "Keep the labels")
    user.accept(user.plate.findChild(ConfirmDialog))
    assert labelled_images(project) == [(1, "on 1"), (3, "on 3"), (9, "on 2")]
    assert "Set aside" not in user.plate.hint.text()


def test_an_earlier_releases_outlines_are_replaced_only_on_request(user, tmp_path):
    with Project.open(unpack("1", tmp_path)) as project:
        before, labels = outlines(project), project.labels.by_field()
        project.catalog.path(project.catalog.fields()[-1], "masks").unlink()
    user.open(project.folder)
    project = user.session.project
    user.press(user.plate.run_button)
    assert outlines(project) == before
    user.accept(user.plate.findChild(ConfirmDialog))
    assert set(outlines(project)).isdisjoint([None, *before])
    assert project.labels.by_field() == labels
