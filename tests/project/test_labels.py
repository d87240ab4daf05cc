"""Labels cost days: they stay on their cells, can be undone, and are never lost."""

import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tifffile

from napari_cellpheno import CellphenoError, Place, Project, open_plate
from napari_cellpheno.project.outputs.pictures.crops import crop_cells


def places(project, field=0):
    record = project.catalog.fields()[field]
    return project.catalog.cells(record).places(record.id)


def state(project):
    return project.phenotypes.all(), project.labels.by_field()


def import_text(project, text):
    (file := project.folder.parent / "labels.csv").write_text(text, encoding="utf-8")
    return project.import_labels(file)


def test_a_second_click_anywhere_in_a_cell_replaces_its_label(project):
    round_, flat = map(project.phenotypes.add, ["Round", "Flat"])
    field, place = project.catalog.fields()[0], places(project)[20]
    mask = project.catalog.cell_mask(field)
    y, x = np.argwhere(mask == place.cell_in(mask))[0]
    project.labels.set([place], round_)
    project.labels.set([Place(field.id, x, y)], flat)
    assert project.labels.on(field).own == {place.cell_in(mask): flat.id}
    project.labels.set([place], None)
    assert not project.labels.by_field()


def test_a_cells_own_label_comes_before_its_wells(project):
    import_text(project, "well,phenotype\nb2,Control\n")
    field, (first, second, *_) = project.catalog.fields()[0], places(project)
    odd = project.phenotypes.add("Odd")
    project.labels.set([first], odd)
    project.labels.set([second], None)
    assert project.labels.on(field).of([1, 2, 3]) == [odd.id, 0, 1]
    assert len(project.models.examples().y) == field.cells - 1
    assert project.labels.counts() == {1: field.cells - 2, odd.id: 1}
    project.phenotypes.delete(odd)
    assert project.labels.on(field).of([1, 2, 3]) == [0, 0, 1]


@pytest.mark.parametrize("seed", range(3))
def test_any_sequence_of_edits_can_be_undone_after_reopening_and_redone(project, seed):
    rng, spots, states = np.random.default_rng(seed), places(project)[:6], [state(project)]
    for step in range(40):
        known = project.phenotypes.all() or [None]
        a, b = (known[n] for n in rng.integers(len(known), size=2))
        match rng.integers(9) if a else 0:
            case 0 | 1:
                project.phenotypes.add(f"new {step}")
            case 2:
                project.phenotypes.rename(a, f"renamed {step}")
            case 3:
                project.phenotypes.recolour(a, f"#0000{step:02}")
            case 4:
                project.phenotypes.merge(a, b)
            case 5:
                project.phenotypes.delete(a)
            case 6:
                project.labels.set_whole(project.catalog.fields()[:2], a)
            case _:
                project.labels.set(
                    [spots[n] for n in rng.integers(6, size=2)], rng.choice([a, None])
                )
        if state(project) != states[-1]:
            states.append(state(project))
    with Project.open(project.folder) as reopened:
        for expected in states[-2::-1]:
            assert reopened.history.undo()
            assert state(reopened) == expected
        assert reopened.history.undo().startswith("Import ")  # the plate map
        assert reopened.history.undo() is None
        reopened.history.redo()
        for expected in states[1:]:
            assert reopened.history.redo()
            assert state(reopened) == expected


def test_ids_are_permanent_and_names_are_compared_as_people_type_them(project):
    first = project.phenotypes.add("Mitotic  cell")
    assert project.phenotypes.add(" mitotic cell ") == first
    other = project.phenotypes.add("'; DROP TABLE labels; --")
    with pytest.raises(CellphenoError, match="already a phenotype"):
        project.phenotypes.rename(other, "MITOTIC CELL")
    project.phenotypes.delete(other)
    assert project.phenotypes.add("Later").id > other.id


def test_a_second_window_cannot_overwrite_the_firsts_labels(project):
    spots, one = places(project), project.phenotypes.add("One")
    with Project.open(project.folder) as second:
        two = second.phenotypes.add("Two")
        second.labels.set(spots[:1], two)
        project.labels.set(spots[1:3], one)
        second.labels.set(spots[3:4], two)
        assert project.labels.counts() == {one.id: 2, two.id: 2}
        project.labels.set(spots[4:5], one)
        second.history.undo()
        assert project.labels.counts() == {one.id: 3, two.id: 1}

        project.labels.set(spots[5:6], two)
        second.history.undo()
        with pytest.raises(CellphenoError, match="another window"):
            second.history.undo()  # it would take away "Two", which the first window has used
        assert project.labels.counts() == {one.id: 3, two.id: 1}


def test_labels_outlive_a_process_that_is_killed_while_labelling(project):
    script = """if True:
        import sys, napari_cellpheno as cp
        project = cp.Project.open(sys.argv[1])
        phenotype = project.phenotypes.add("A")
        for count in range(1, 10**6):
            project.labels.set([cp.Place(1, -count, 0)], phenotype)
            print(count, flush=True)"""
    with subprocess.Popen(
        [sys.executable, "-c", script, project.folder], stdout=subprocess.PIPE
    ) as child:
        confirmed = [int(child.stdout.readline()) for _ in range(25)]
        child.kill()
        confirmed += map(int, child.stdout.read().split())
    with Project.open(project.folder) as reopened:
        assert reopened.labels.counts()[1] - confirmed[-1] in (0, 1)


def test_no_label_moves_to_another_cell_when_the_plate_is_segmented_again(project):
    field, phenotypes = project.catalog.fields()[0], [*map(project.phenotypes.add, "abcde")]
    project.labels.assign({place: phenotypes[n % 5] for n, place in enumerate(places(project))})
    old, labels = project.catalog.masks(field)["Nuclei"], project.labels.on(field)

    project.run(project.recipe_with(diameter=45, splitting=0, cells="none", families=["shape"]))
    field = project.catalog.field(field.id)
    new, now = project.catalog.masks(field)["Nuclei"], project.labels.on(field)
    assert not np.array_equal(old, new)
    kept = {cell: phenotype for cell, phenotype in now.own.items() if phenotype}
    for cell, phenotype in kept.items():
        assert phenotype == labels.own[np.bincount(old[new == cell])[1:].argmax() + 1]
    assert len(kept) > 0.8 * len(labels.own)
    assert len(project.labels.stored(field.id)) == len(labels.own)


def test_labels_that_conflict_or_miss_are_kept_for_review_and_not_learnt(project):
    field, spots = project.catalog.fields()[0], places(project)
    a, b = map(project.phenotypes.add, "ab")
    project.labels.assign({spots[0]: a, spots[1]: b, spots[2]: a, spots[3]: b})
    masks = project.catalog.masks(field)
    masks["Cells"][masks["Cells"] == 2] = 1
    masks["Cells"][masks["Cells"] == 3] = 0
    project.correct_masks(field, masks)
    project.refresh(field.id)
    examples = project.models.examples()
    assert examples.places == [spots[3]]
    assert {stray.label.place for stray in examples.strays} == set(spots[:3])
    project.correct_masks(project.catalog.field(field.id), {})
    project.refresh(field.id)
    assert project.models.examples().places == spots[:4]


def test_exported_labels_import_into_another_project(labelled, measured_once, tmp_path):
    labelled.phenotypes.rename(labelled.phenotypes.all()[0], "=1+1")
    labelled.labels.set_whole(labelled.catalog.fields()[:1], labelled.phenotypes.add("NA"))
    labelled.labels.set(places(labelled)[:2], None)
    labelled.export_labels(tmp_path / "mine.csv")

    def by_name(project):
        examples = project.models.examples()
        return dict(
            zip(examples.places, (examples.phenotypes[n].name for n in examples.y), strict=True)
        )

    with Project.open(shutil.copytree(measured_once, tmp_path / "other")) as other:
        other.import_labels(tmp_path / "mine.csv")
        assert by_name(other) == by_name(labelled)
        before = state(other)
        other.import_labels(tmp_path / "mine.csv")
        assert state(other) == before
        with pytest.raises(CellphenoError, match="one of this project's inputs"):
            other.results.export_cells(tmp_path / "mine.csv")


def test_rows_that_match_nothing_are_reported_and_the_rest_imported(project):
    place = places(project)[30]
    report = import_text(
        project,
        f"image;x;y;class\nB02_s1_DNA.tif;{place.x};{place.y};A\nH12_s1;5;5;B\nB02_s1;9999;5;A\n",
    )
    assert (report.cells, report.stray) == (2, 1)
    assert report.unmatched == ["line 3 (H12_s1 is not in the project)"]
    assert [phenotype.name for phenotype in project.phenotypes.all()] == ["A"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("well,phenotype\nH01,A\n", "No row of .* matches"),
        (
            "well,phenotype\nB02,A\nB06,A\nB2,B\n",
            'line 4, gives "B" to what an earlier line calls "A"',
        ),
    ],
)
def test_a_file_that_is_refused_changes_nothing(project, text, message):
    with pytest.raises(CellphenoError, match=message):
        import_text(project, text)
    assert state(project) == ([], {})


def test_a_well_of_two_plates_needs_its_plate(project, synthetic, tmp_path):
    project.add_plate(open_plate(shutil.copytree(synthetic.plate, tmp_path / "second")))
    with pytest.raises(CellphenoError, match="Add a plate column"):
        import_text(project, "well,phenotype\nB02,A\n")
    import_text(project, "plate,well,phenotype\nSecond,B02,A\n")
    assert [field.plate for field in project.catalog.labelled_fields()] == ["second"]


def test_labels_follow_a_moved_plate_but_not_a_namesake(synthetic, tmp_path):
    first = shutil.copytree(synthetic.plate, tmp_path / "a" / "plate")
    with Project.open(tmp_path / "a" / "project", create=True) as project:
        project.add_plate(open_plate(first))
        project.import_labels(synthetic.labels)
    (tmp_path / "a").rename(tmp_path / "b")
    with Project.open(tmp_path / "b" / "project") as project:
        assert project.catalog.source(1).root == tmp_path / "b" / "plate"
        moved = (tmp_path / "b" / "plate").rename(tmp_path / "renamed")
        with pytest.raises(CellphenoError, match="no longer in"):
            project.run()

        namesake = shutil.copytree(moved, tmp_path / "c" / "plate")
        for path in namesake.iterdir():
            tifffile.imwrite(path, tifffile.imread(path).T)
        assert project.add_plate(open_plate(namesake)).name == "c/plate"
        assert project.add_plate(open_plate(namesake)).id == 2
        assert project.add_plate(open_plate(moved)).id == 1
        assert project.labels.counts().total() == len(pd.read_csv(synthetic.labels))
        assert project.catalog.source(1).root == moved


def test_a_crop_knows_its_label_as_the_field_does(project):
    field = project.catalog.fields()[0]
    a, b = (project.phenotypes.add(name) for name in "ab")
    own, exempt, disputed, _ = places = project.catalog.cells(field).places(field.id)[20:24]
    beside = Place(field.id, disputed.x + 1, disputed.y)
    project.labels.set_whole([field], a)
    project.labels.assign({Place(field.id, own.x, own.y + 1): b, exempt: None})
    with project.history.step("Two labels on one cell") as edit:
        for place, phenotype in ((disputed, a), (beside, b)):
            edit.insert(
                "labels", field_id=field.id, x=place.x, y=place.y, phenotype_id=phenotype.id
            )
    [crops] = crop_cells(
        project.catalog, [*places, beside, Place(field.id, disputed.x, disputed.y + 1)]
    )
    said = [crop.label_among(project.labels.stored(field.id)) for crop in crops]
    assert said == [b.id, 0, a.id, a.id, b.id, 0]
