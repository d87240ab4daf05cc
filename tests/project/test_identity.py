"""A field is its images: no label ever ends on other pixels, or vanishes."""

import itertools
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from napari_cellpheno import CellphenoError, Place, Project, open_plate
from napari_cellpheno.project import open_anything

QUICK = {"families": ["shape"], "even_light": False, "diameter": 14, "polarity": "bright"}
CENTRES = [(16, 16), (16, 48), (48, 32)]


def draw(path, number):
    """Three nuclei, with the image's own number in its first pixel."""
    y, x = np.indices((64, 64))
    image = np.random.default_rng(number).normal(100, 3, y.shape)
    for row, column in CENTRES:
        image += 1000 * (np.hypot(y - row, x - column) < 7)
    image[0, 0] = number
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, image.astype(np.uint16))


def labelled_images(project):
    """For each label in use, the number of the image that is under it now."""
    names = {each.id: each.name for each in project.phenotypes.all()}
    found = []
    for field in project.catalog.labelled_fields():
        [image] = project.catalog.images(field).values()
        labels = project.labels.stored(field.id)
        found += [(int(image[0, 0]), names[label.phenotype_id]) for label in labels]
    return sorted(found)


def start(folder, names):
    """A project in which each image has one label, named after its number."""
    for number, name in enumerate(names, 1):
        draw(folder / "plate" / f"{name}_DNA.tif", number)
    project = Project.open(folder / "screen.cellpheno", create=True)
    project.add_plate(open_plate(folder / "plate"))
    project.run(project.recipe_with(**QUICK))
    for number, field in enumerate(project.catalog.fields(), 1):
        project.labels.set([Place(field.id, 16, 16)], project.phenotypes.add(f"on {number}"))
    return project


def test_a_time_point_added_between_two_moves_no_label(tmp_path):
    with start(tmp_path, ["B02_24h", "B02_48h"]) as project:
        draw(tmp_path / "plate" / "B02_36h_DNA.tif", 3)
        project.add_plate(open_plate(tmp_path / "plate"))
        assert project.run().reused == 2
        assert labelled_images(project) == [(1, "on 1"), (2, "on 2")]
        project.results.export_cells(tmp_path / "cells.csv")
    cells = pd.read_csv(tmp_path / "cells.csv").dropna(subset="Label")
    assert dict(zip(cells.Label, cells.Metadata_Time, strict=True)) == {"on 1": 24, "on 2": 48}


def test_replaced_images_are_not_exported_and_their_labels_wait(tmp_path, cellpheno):
    with start(tmp_path, ["B02", "B03", "B04"]) as project:
        image = tmp_path / "plate" / "B03_DNA.tif"
        draw(image, 9)
        refusal = cellpheno("export", project.folder, "--cells", tmp_path / "c.csv", code=1)
        assert "1 of the 3 fields" in refusal
        assert "were replaced or are gone: 1 label" in cellpheno("run", "-o", project.folder)
        assert labelled_images(project) == [(1, "on 1"), (3, "on 3")]
        draw(image, 2)
        assert project.run().reused == 3
        assert labelled_images(project) == [(1, "on 1"), (2, "on 2"), (3, "on 3")]
        draw(image, 9)
        assert "back on 1 field" in cellpheno("run", "-o", project.folder, "--keep-labels")
        assert labelled_images(project) == [(1, "on 1"), (3, "on 3"), (9, "on 2")]


def test_labels_follow_swapped_files_of_one_size_and_time(tmp_path):
    with start(tmp_path, ["B02", "B03"]) as project:
        first, second = sorted((tmp_path / "plate").iterdir())
        for path in (first, second):
            os.utime(path, (1e9, 1e9))
        project.run()
        first.rename(tmp_path / "aside")
        second.rename(first)
        (tmp_path / "aside").rename(second)
        project.run()
        assert labelled_images(project) == [(1, "on 1"), (2, "on 2")]


def test_copied_images_are_the_same_images(tmp_path):
    with start(tmp_path, ["B02", "B03"]) as project:
        for path in (tmp_path / "plate").iterdir():
            tifffile.imwrite(path, tifffile.imread(path), compression="zlib")
        assert project.results.export_cells(tmp_path / "cells.csv") == 6
        assert project.run().reused == 2


@pytest.mark.parametrize("days", [("day1", "day2", "day3"), ("day3", "day2", "day1")])
def test_plates_of_one_name_are_told_apart_by_their_folders(tmp_path, days):
    with Project.open(tmp_path / "project", create=True) as project:
        for day in days:
            draw(tmp_path / day / "plate1" / "B02_DNA.tif", int(day[-1]))
            project.add_plate(open_plate(tmp_path / day / "plate1"))
        assert [plate.name for plate in project.catalog.plates()] == [f"{d}/plate1" for d in days]


def test_opening_a_plate_finds_the_project_that_it_was_run_into(tmp_path, cellpheno):
    draw(tmp_path / "images" / "plate" / "B02_DNA.tif", 1)
    output = tmp_path / "work" / "mine"
    cellpheno("run", tmp_path / "images" / "plate", "-o", output, "--families", "shape")
    with open_anything(tmp_path / "images" / "plate") as project:
        assert project.folder == output.resolve()
    shutil.rmtree(output)
    with open_anything(tmp_path / "images" / "plate") as project:
        assert project.folder.parent == (tmp_path / "home").resolve()


@pytest.mark.parametrize("kind", ["masks", "features"])
@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[::-1]])
def test_a_damaged_result_is_made_again(tmp_path, kind, damage):
    with start(tmp_path, ["B02", "B03"]) as project:
        path = project.catalog.path(project.catalog.fields()[0], kind)
        sound = path.read_bytes()
        path.write_bytes(damage(sound))
        assert project.run().reused == 1
        assert path.read_bytes() == sound


NAMES = st.sampled_from([f"{well}_{h}h" for well in ("B02", "B03") for h in (12, 24, 36)])
INDEX = st.integers(0, 20)


class Screen(RuleBasedStateMachine):
    """Each label is named after the number of the image that it was made on."""

    @initialize()
    def open(self):
        self.scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self.scratch.name)
        self.project = start(self.folder, ["B02_12h", "B02_24h", "B03_12h", "B03_24h"])
        self.plates = [self.folder / "plate"]
        self.numbers = itertools.count(5)
        self.gone = []
        self.total = 4

    def teardown(self):
        if hasattr(self, "project"):
            self.project.close()
            self.scratch.cleanup()

    def images(self):
        return [path for plate in self.plates for path in sorted(plate.iterdir())]

    def pick(self, index):
        return self.images()[index % len(self.images())]

    def stored(self):
        return sum(map(len, self.project.labels.by_field().values()))

    def add(self, plate):
        self.project.add_plate(open_plate(plate))
        self.project.run()

    @rule(name=NAMES, index=INDEX, again=st.booleans())
    def add_or_replace_an_image(self, name, index, again):
        path = self.pick(index).with_name(f"{name}_DNA.tif")
        if path.exists():
            self.gone.append((path.parent.name, int(tifffile.imread(path)[0, 0])))
        draw(path, next(self.numbers))
        self.add(path.parent) if again else self.project.run()

    @rule(name=NAMES, index=INDEX)
    def rename_or_swap_images(self, name, index):
        path = self.pick(index)
        other = path.with_name(f"{name}_DNA.tif")
        path.rename(self.folder / "aside")
        if other.exists():
            other.rename(path)
        (self.folder / "aside").rename(other)
        self.add(path.parent)

    @rule(index=INDEX)
    def remove_an_image(self, index):
        path = self.pick(index)
        if len(list(path.parent.iterdir())) > 3:
            self.gone.append((path.parent.name, int(tifffile.imread(path)[0, 0])))
            path.unlink()
            self.add(path.parent)

    @precondition(lambda self: self.gone)
    @rule(name=NAMES)
    def bring_an_image_back(self, name):
        plate_name, number = self.gone.pop()
        plate = next(plate for plate in self.plates if plate.name == plate_name)
        draw(plate / f"{name}_DNA.tif", number)
        self.add(plate)

    @precondition(lambda self: len(self.plates) < 2)
    @rule()
    def add_a_plate(self):
        self.plates.append(self.folder / "second")
        for name in ("B02_12h", "B02_24h", "B03_12h", "B03_24h"):
            draw(self.plates[1] / f"{name}_DNA.tif", next(self.numbers))
        self.add(self.plates[1])

    @precondition(lambda self: len(self.plates) > 1)
    @rule()
    def remove_and_restore_a_plate(self):
        name = self.project.catalog.plates()[0].name
        self.project.remove_plate(name, force=True)
        self.project.run()
        self.project.restore_plate(name)

    @rule(index=INDEX)
    def move_a_plate(self, index):
        index %= len(self.plates)
        target = self.folder / f"drive {next(self.numbers)}" / self.plates[index].name
        shutil.copytree(self.plates[index], target, copy_function=shutil.copyfile)
        shutil.rmtree(self.plates[index])
        self.plates[index] = target
        self.add(target)

    @rule(reach=st.sampled_from([2, 4]))
    def segment_again(self, reach):
        self.project.run(self.project.recipe_with(reach=reach))

    @rule(index=INDEX, centre=st.sampled_from(CENTRES))
    def label(self, index, centre):
        fields = self.project.catalog.fields()
        field = fields[index % len(fields)]
        [image] = self.project.catalog.images(field).values()
        phenotype = self.project.phenotypes.add(f"on {image[0, 0]}")
        self.project.labels.set([Place(field.id, *centre[::-1])], phenotype)
        assert self.stored() - self.total in (0, 1)
        self.total = self.stored()

    @rule()
    def export_labels(self):
        if labelled_images(self.project):
            self.project.export_labels(self.folder / f"labels {next(self.numbers)}.csv")

    @rule(index=INDEX)
    def import_earlier_labels(self, index):
        if files := sorted(self.folder.glob("labels*.csv")):
            try:
                self.project.import_labels(files[index % len(files)])
            except CellphenoError as error:
                assert "No row" in str(error)
            assert self.stored() >= self.total
            self.total = self.stored()

    @rule(redo=st.booleans())
    def undo(self, redo):
        undone = self.project.history.undo()
        if undone and undone.startswith("Restore the plate"):
            assert self.project.history.undo().startswith("Remove the plate")
        elif undone and redo:
            self.project.history.redo()
            assert self.stored() == self.total
        self.total = self.stored()

    @rule()
    def reopen(self):
        self.project.close()
        self.project = Project.open(self.project.folder)

    @invariant()
    def labels_are_on_their_own_pixels(self):
        in_use = labelled_images(self.project)
        assert all(name == f"on {number}" for number, name in in_use)
        assert len(in_use) + self.project.labels.set_aside() == self.stored() == self.total
        assert len(self.project.catalog.plates()) == len(self.plates)

    @invariant()
    def no_label_is_aside_while_its_image_is_a_field(self):
        catalog, names = self.project.catalog, {p.id: p.name for p in self.project.phenotypes.all()}
        shown = {f"on {next(iter(catalog.images(f).values()))[0, 0]}" for f in catalog.fields()}
        for field_id, labels in self.project.labels.by_field().items():
            if catalog.field(field_id).state == "retired":
                assert shown.isdisjoint(names[label.phenotype_id] for label in labels)


TestScreen = Screen.TestCase
TestScreen.settings = settings(max_examples=12, stateful_step_count=15, phases=[Phase.generate])


def test_fields_that_share_their_files_are_not_read_at_every_check(tmp_path, monkeypatch):
    draw(tmp_path / "plate" / "A01.tif", 1)
    plate = open_plate(tmp_path / "plate")
    [field] = plate.fields
    twins = field, replace(field, name="A02", well="A02")
    with Project.open(tmp_path / "project", create=True) as project:
        project.add_plate(replace(plate, fields=twins))
        project.run(project.recipe_with(**QUICK))
        before = project.catalog.fields()
        project.add_plate(replace(plate, fields=twins[::-1]))
        monkeypatch.delattr(type(plate), "read_field")
        assert sorted(project.measured_fields()) == before
