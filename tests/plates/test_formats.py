"""The registry of image formats."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import Field, Plate, Source, open_plate
from napari_cellpheno.plates.formats import registry
from napari_cellpheno.plates.formats.base import ImageFormat, SeriesHeader
from tests.plates.files import contents, flat, save, write_images, write_text


def one_file_plate(root, file, layout="Plain images"):
    field = Field("a", "", 1, 1, (Source("DNA", (file,)),))
    return Plate("p", root, layout, ("DNA",), (field,))


def test_one_record_adds_a_format(tmp_path, monkeypatch):
    reader = SimpleNamespace(
        read_header=lambda path: [SeriesHeader(("DNA", "Actin"), pixel_size_um=0.5)],
        read_pixels=lambda path, source, stack: flat(path.read_bytes()[source.index]),
    )
    added = ImageFormat("Two bytes", lambda: reader, extensions=("vsi",))
    monkeypatch.setitem(registry.BY_EXTENSION, "vsi", added)
    (tmp_path / "B02.VSI").write_bytes(bytes([3, 4]))
    plate = open_plate(tmp_path)
    assert (plate.channels, plate.pixel_size_um) == (("DNA", "Actin"), 0.5)
    assert contents(plate) == {"B02_s1": [3, 4]}


def test_no_two_formats_have_the_same_extension():
    assert len(registry.BY_EXTENSION) == sum(len(each.extensions) for each in registry.FORMATS)


def test_a_file_in_no_format_is_not_taken_for_ome_zarr(tmp_path):
    write_text(tmp_path / "a.xyz", "pixels")
    with pytest.raises(CellphenoError, match=r"a\.xyz: it is in none of the formats .*TIFF, PNG"):
        contents(one_file_plate(tmp_path, "a.xyz"))


def test_a_missing_folder_is_reported_as_missing(tmp_path):
    with pytest.raises(CellphenoError, match=r"a\.zarr is missing"):
        contents(one_file_plate(tmp_path, "a.zarr"))


@pytest.mark.parametrize(("layout", "value"), [("ScanR", 5), ("Harmony", 32773)])
def test_the_top_bit_is_cleared_by_the_stored_layout(tmp_path, layout, value):
    save(tmp_path / "a.tif", flat(32773, np.uint16))
    assert contents(one_file_plate(tmp_path, "a.tif", layout)) == {"a": [value]}


def test_sorting_files_by_name_loads_no_image_library(tmp_path):
    script = (
        "import sys; from napari_cellpheno.plates import Plate, match_pattern;"
        "assert len(match_pattern(sys.argv[1], '{well}')) == 2;"
        "print({'numpy', 'tifffile', 'PIL', 'imagecodecs', 'zarr'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, str(write_images(tmp_path, "B02.tif", "B03.png"))]
    assert subprocess.check_output(command, encoding="utf-8").strip() == "set()"
