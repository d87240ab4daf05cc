"""Z-stacks kept whole, and their step."""

import numpy as np
import pytest
import zarr
from pydantic import TypeAdapter

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import Plate, open_plate
from napari_cellpheno.plates.formats import planes
from tests.plates.files import contents, flat, save, write_images, write_text

VOLUME = np.random.default_rng(0).integers(0, 60000, (2, 11, 12, 14), np.uint16)  # c, z, y, x


def check(plate, volume=VOLUME):
    (field,) = plate.fields
    stacks, projections = plate.read_field(field, stack=True), plate.read_field(field)
    np.testing.assert_array_equal(np.stack(list(stacks.values())), volume, strict=True)
    np.testing.assert_array_equal(np.stack(list(projections.values())), volume.max(1), strict=True)


@pytest.mark.parametrize("options", [{}, {"truncate": True}, {"byteorder": ">"}])
def test_imagej(tmp_path, options):
    metadata = {"axes": "ZCYX", "unit": "nm", "spacing": -300}
    save(tmp_path / "a.tif", VOLUME.swapaxes(0, 1), imagej=True, metadata=metadata, **options)
    check(plate := open_plate(tmp_path))
    assert plate.z_step_um == pytest.approx(0.3)


@pytest.mark.parametrize("axes", ["CZYX", "ZCYX"])
def test_ome(tmp_path, axes):
    pixels = VOLUME if axes == "CZYX" else VOLUME.swapaxes(0, 1)
    save(tmp_path / "a.ome.tif", pixels, metadata={"axes": axes, "PhysicalSizeZ": 1.5})
    check(plate := open_plate(tmp_path))
    assert plate.z_step_um == 1.5


@pytest.mark.parametrize("depth", [3, 4, 11])
def test_a_file_of_pages_for_each_channel(tmp_path, depth):
    options = {"photometric": "rgb", "planarconfig": "separate"} if depth < 5 else {}
    for name, stack in zip(("DAPI", "GFP"), VOLUME[:, :depth], strict=True):
        save(tmp_path / f"B02_{name}.tif", stack, **options)
    check(plate := open_plate(tmp_path), VOLUME[:, :depth])
    assert plate.z_step_um is None


def test_zarr(tmp_path):
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    level = {"path": "0", "coordinateTransformations": [{"scale": [1, 2, 0.5, 0.5]}]}
    group = zarr.open_group(tmp_path / "a.zarr", mode="w")
    group.attrs["multiscales"] = [
        {"axes": [{"name": "c", "type": "channel"}, *axes], "datasets": [level]}
    ]
    group.create_array("0", data=VOLUME, chunks=(2, 4, 8, 8))
    check(plate := open_plate(tmp_path / "a.zarr"))
    assert plate.z_step_um == 2


def write_planes(folder, template, volume=VOLUME):
    for c, z in np.ndindex(volume.shape[:2]):
        save(folder / template.format(c=c + 1, z=z + 1), volume[c, z])
    return folder


@pytest.mark.parametrize(
    ("template", "pattern"),
    [
        ("r02c02f01p{z:02}-ch{c}sk1fk1fl1.tiff", None),
        ("TimePoint_1/ZStep_{z}/x_B02_s1_w{c}.tif", None),
        ("x_B02_T0001F001L01A0{c}Z{z:02}C0{c}.tif", None),
        ("B - 2(fld 1 wv W{c} - E{c} z {z}).tif", None),
        ("B02_ch{c}_z{z}.png", None),
        ("embryo_z{z}_ch{c}.tif", None),
        ("Pos0/img_000000000_ch{c}_{z:03}.tif", None),
        ("B2-Site_0/img_000000000_ch{c}_{z:03}.tif", None),
        ("scan_Plate_R_p00_z{z:02}_0_B02f00d{c}.TIF", None),
        ("B2_0_{z}_Fluorescence_40{c}_nm_Ex.tiff", None),
        ("-B002--PO01--LO001--CO{c}--SL{z:03}--PX32500--WE00014.tif", None),
        ("002002-1-001{z:03}00{c}.tif", None),
        ("B02~{c}~{z}.tif", "{well}~{channel}~{z}"),
    ],
)
def test_a_file_for_each_plane(tmp_path, template, pattern):
    check(open_plate(write_planes(tmp_path, template), pattern=pattern))


def test_harmony_step_is_that_of_the_exported_planes(tmp_path):
    images = "".join(
        f"<Image><URL>r02c02f01p0{z}-ch1.tiff</URL><PlaneID>{z}</PlaneID><ChannelID>1</ChannelID>"
        f'<PositionZ Unit="m">{2 * z - 4}E-06</PositionZ></Image>'
        for z in range(1, 6)
    )
    write_text(tmp_path / "Index.xml", f"<Root>{images}</Root>")
    write_images(tmp_path, *(f"r02c02f01p0{z}-ch1.tiff" for z in (1, 3, 5)))
    assert open_plate(tmp_path).z_step_um == 4


def test_yokogawa_step(tmp_path):
    name = "x_B02_T0001F001L01A01Z0{}C01.tif".format
    records = "".join(
        f'<MeasurementRecord Ch="1" ZIndex="{z}" Z="{1.5 * z - 3}">{name(z)}</MeasurementRecord>'
        for z in (1, 2, 3)
    )
    write_text(tmp_path / "MeasurementData.mlf", f"<Data>{records}</Data>")
    assert open_plate(write_images(tmp_path, *map(name, (1, 2, 3)))).z_step_um == 1.5


def test_imagexpress_planes_beside_their_projection(tmp_path):
    for z in range(4):
        text = f'<MetaData><prop id="z-position" value="{9000 - 2.5 * z}"/></MetaData>'
        save(tmp_path / f"ZStep_{z}/x_B02_w1.tif", flat(z + 1), description=text, metadata=None)
    stored = TypeAdapter(Plate)
    plate = stored.validate_json(stored.dump_json(open_plate(tmp_path)))
    assert (contents(plate), plate.z_step_um) == ({"B02_s1": [1]}, 2.5)
    assert plate.read(plate.fields[0], "w1", stack=True)[:, 0, 0].tolist() == [2, 3, 4]


def read_stacks(path):
    plate = open_plate(path)
    return plate.read_field(plate.fields[-1], stack=True)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["B02_DAPI.tif"], "B02_DAPI.tif holds a single plane of DAPI.*2D"),
        (["B02_DAPI.png"], "B02_DAPI.png holds a single plane"),
        (
            [f"B02_ch{c}_z{z}.tif" for c in (1, 2) for z in range(c + 1)],
            "B02_ch1_z0.tif is 8 × 6 in 2 planes, B02_ch2_z0.tif is 8 × 6 in 3 planes.*2D",
        ),
    ],
)
def test_refusals(tmp_path, names, message):
    with pytest.raises(CellphenoError, match=message):
        read_stacks(write_images(tmp_path, *names))


def test_two_unnamed_depths_are_not_joined(tmp_path):
    with pytest.raises(CellphenoError, match=r"a\.tif does not say which of its axes is z"):
        read_stacks(save(tmp_path / "a.tif", np.zeros((9, 10, 12, 14), np.uint8)))


def test_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(planes, "MAX_VOXELS", 1000)
    one_file = save(tmp_path / "a.tif", VOLUME[0])
    for path in (one_file, write_planes(tmp_path / "planes", "B02_ch{c}_z{z}.tif")):
        with pytest.raises(CellphenoError, match=r"\.tif makes a stack of 11 × 12 × 14 .* Crop"):
            read_stacks(path)


def test_a_gap_is_not_closed(tmp_path):
    plate = open_plate(write_images(tmp_path, *(f"B02_DAPI_z{z}.tif" for z in (1, 2, 4))))
    assert contents(plate) == {"B02_s1": [3]}
    with pytest.raises(CellphenoError, match=r"plane after .*B02_DAPI_z2\.tif is missing"):
        plate.read_field(plate.fields[0], stack=True)


@pytest.mark.parametrize("name", ["embryo_z{z}.tif", "z{z}.png", "Series001_z{z:02}_ch00.tif"])
def test_planes_of_one_channel_with_no_well(tmp_path, name):
    check(open_plate(write_planes(tmp_path, name, VOLUME[:1])), VOLUME[:1])


def test_a_few_pages_are_planes_if_the_name_gives_the_channel(tmp_path):
    check(open_plate(save(tmp_path / "B02_DAPI.tif", VOLUME[0, :5])), VOLUME[:1, :5])


def test_a_pattern_for_one_file(tmp_path):
    path = save(tmp_path / "P7" / "2~3~LAMP1.tif", VOLUME[0, :5])
    plate = open_plate(path, pattern="{plate}/{row}~{column}~{channel}")
    assert (plate.name, plate.wells, plate.channels) == ("P7", ("B03",), ("LAMP1",))
    check(plate, VOLUME[:1, :5])
    with pytest.raises(CellphenoError, match="does not fit"):
        open_plate(path, pattern="{well}_{channel}")


def test_a_file_that_is_replaced_is_read_afresh(tmp_path):
    for volume in (VOLUME, VOLUME[:, :9]):
        save(tmp_path / "a.ome.tif", volume, metadata={"axes": "CZYX"})
        check(open_plate(tmp_path), volume)


def test_channels_last(tmp_path):
    check(open_plate(save(tmp_path / "a.tif", np.moveaxis(VOLUME, 0, -1))))


def test_pages_that_vary_in_number_are_planes(tmp_path):
    depths = [5, 6, 6, 7]
    for site, depth in enumerate(depths):
        save(tmp_path / f"B02_s{site}.tif", VOLUME[0, :depth])
    plate = open_plate(tmp_path)
    assert [len(plate.read(field, "Image", stack=True)) for field in plate.fields] == depths
