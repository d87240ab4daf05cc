"""Plates whose index says which page of which file each image is: Columbus and load_data."""

import itertools

import numpy as np
import pytest
import tifffile

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import open_plate
from tests.plates.files import contents, flat, reasons, save, write_images, write_text


def pages(path, values, **options):
    stack = np.reshape([flat(value) for value in np.ravel(values)], (*np.shape(values), 6, 8))
    save(path, stack, **{"photometric": "minisblack", **options})


def columbus(folder, first=0, rows=(1, 2)):
    """Files of 2 channels in 3 planes, whose page n holds `first` + 10 × row + n."""
    images = ""
    for row in rows:
        name = f"00{row}003-2.tif"
        pages(folder / name, first + 10 * row + np.arange(6), metadata=None)
        for page, (z, channel) in enumerate(itertools.product((3, 2, 1), (1, 2))):
            images += (
                f'<Image><URL BufferNo="{page}">{name}</URL><Row>{row}</Row><Col>3</Col>'
                f"<FieldID>2</FieldID><PlaneID>{z}</PlaneID><TimepointID>1</TimepointID>"
                f"<ChannelID>{channel}</ChannelID><PositionZ>{2 * z}E-06</PositionZ>"
                f"<ChannelName>{('GFP', 'DAPI')[channel - 1]}</ChannelName>"
                "<ImageResolutionX>5E-07</ImageResolutionX></Image>"
            )
    return write_text(folder / "ImageIndex.ColumbusIDX.xml", f"<D><Images>{images}</Images></D>")


def test_columbus(tmp_path):
    index = columbus(tmp_path / "export")
    for path in (tmp_path, index.parent, index):
        plate = open_plate(path)
        assert (plate.name, plate.layout, plate.channels) == ("export", "Columbus", ("GFP", "DAPI"))
        assert (plate.pixel_size_um, plate.z_step_um, plate.skipped) == (0.5, 2, ())
        assert plate.notes == ("z-stacks of 3 planes are projected, unless kept whole",)
        assert contents(plate) == {"A03_s2": [14, 15], "B03_s2": [24, 25]}
    assert plate.read(plate.fields[0], "DAPI", stack=True)[:, 0, 0].tolist() == [15, 13, 11]


def test_columbus_with_a_folder_for_each_time_point(tmp_path):
    columbus(tmp_path / "2", 100)
    columbus(tmp_path / "10", 200)
    (tmp_path / "10" / "002003-2.tif").unlink()
    write_text(tmp_path / "MeasurementIndex.ColumbusIDX.xml", "<D><PlateName>P7</PlateName></D>")
    plate = open_plate(tmp_path)
    assert (plate.name, list(reasons(plate))) == ("P7", ["10/002003-2.tif"])
    assert contents(plate) == {"A03_s2": [114, 115], "A03_s2_t2": [214, 215], "B03_s2": [124, 125]}


def test_a_damaged_columbus_index_is_refused(tmp_path):
    write_text(columbus(tmp_path), "<D><Images>")
    with pytest.raises(CellphenoError, match="not readable XML"):
        open_plate(tmp_path)


def load_data(folder, header, *rows):
    lines = [header, *(",".join(map(str, row)) for row in rows)]
    return open_plate(write_text(folder / "load_data.csv", "\n".join(lines)))


@pytest.mark.parametrize("axes", ["TYX", "ZYX", "CYX", None])
def test_a_frame_is_one_plane_whatever_the_file_calls_it(tmp_path, axes):
    options = {"imagej": True, "metadata": {"axes": axes}} if axes else {"metadata": None}
    pages(tmp_path / "DNA.tif", [3, 2, 1], **options)
    pages(tmp_path / "GFP.tif", [6, 5, 4], **options)
    rows = (("DNA.tif", frame, "GFP.tif", frame, "B02") for frame in range(3))
    plate = load_data(
        tmp_path, "FileName_DNA,Frame_DNA,FileName_GFP,Frame_GFP,Metadata_Well", *rows
    )
    assert contents(plate) == {"B02_s1": [3, 6], "B02_s2": [2, 5], "B02_s3": [1, 4]}
    assert plate.notes == ()


def test_frames_as_the_planes_of_a_stack(tmp_path):
    pages(tmp_path / "a.tif", [[1, 5], [2, 6], [3, 4]], imagej=True, metadata={"axes": "ZCYX"})
    rows = (("a.tif", 2 * z, "a.tif", 2 * z + 1, "B02", z) for z in range(3))
    header = "FileName_DNA,Frame_DNA,FileName_GFP,Frame_GFP,Metadata_Well,Metadata_Z"
    plate = load_data(tmp_path, header, *rows)
    assert plate.read(plate.fields[0], "GFP", stack=True)[:, 0, 0].tolist() == [5, 6, 4]


def test_series(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as writer:
        for first in (1, 3):
            writer.write(np.stack([flat(first), flat(first + 1)]), metadata={"axes": "CYX"})
    rows = (("a.ome.tif", n, 1, "a.ome.tif", n, 0, well) for n, well in enumerate(("C03", "B02")))
    header = "FileName_DNA,Series_DNA,Frame_DNA,FileName_GFP,Series_GFP,Frame_GFP,Metadata_Well"
    assert contents(load_data(tmp_path, header, *rows)) == {"B02_s1": [4, 3], "C03_s1": [2, 1]}


def test_frame_0_of_every_file_leaves_stacks_whole(tmp_path):
    pages(tmp_path / "a.tif", [1, 3, 2], imagej=True, metadata={"axes": "ZYX"})
    plate = load_data(tmp_path, "FileName_DNA,Series_DNA,Frame_DNA", ("a.tif", 0, 0))
    assert contents(plate) == {"a.tif": [3]}


def test_sites_times_and_rows_are_as_stated(tmp_path):
    write_images(tmp_path, "x_s4.tif", "y_s4.tif", "x_s2.tif")
    rows = ("x_s4.tif", 0, 1, "24 h"), ("y_s4.tif", 0, 1, "0.5h"), ("x_s2.tif", 1, 0, "24h")
    plate = load_data(tmp_path, "FileName_DNA,Metadata_Row,Metadata_Column,Metadata_Time", *rows)
    assert contents(plate) == {"A02_s4_0.5h": [2], "A02_s4_24h": [1], "B01_s2_24h": [3]}


def test_a_table_with_tabs(tmp_path):
    write_images(tmp_path, "a.tif")
    table = write_text(tmp_path / "Image.txt", "FileName_DNA\tMetadata_Well\na.tif\tB02\n")
    assert contents(open_plate(table)) == {"B02_s1": [1]}


def test_columbus_lengths_have_units(tmp_path):
    index = columbus(tmp_path)
    write_text(index, index.read_text("utf-8").replace("X>5E-07", 'X Unit="nm">650'))
    assert open_plate(tmp_path).pixel_size_um == pytest.approx(0.65)
