"""Instruments' exports, generated."""

import json
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import (
    find_plate_map,
    open_plate,
    open_plates,
    read_plate_map,
    well_name,
)
from napari_cellpheno.plates.layouts.instruments import recognise
from tests.plates.files import contents, flat, reasons, save, write_images, write_text

GUID = "89A35A04-45E4-450A-9919-257C714278F7"
BTS = 'xmlns:bts="http://www.yokogawa.co.jp/BTS/BTSSchema/1.0"'


def summary(plate):
    return plate.layout, plate.channels, plate.pixel_size_um, contents(plate)


@given(
    layout=st.sampled_from(
        [
            ("Harmony", "r{r:02d}c{c:02d}f{s:02d}p01-ch{n}sk1fk1fl1"),
            ("ImageXpress", "{p}{w}_s{s}_w{n}" + GUID),
            ("ImageXpress", "{p}{w}_s{s}_w{n}"),
            ("ImageXpress HCS.ai", "{p}t0_{w}_s{s}_w{n}_z0"),
            ("Yokogawa CellVoyager", "{p}{w}_T0001F{s:03d}L01A02Z01C{n:02d}"),
            ("Cellomics", "{p}{w}f{s:02d}d{n}"),
        ]
    ),
    prefix=st.sampled_from(["", "a_b_", "Assay #384-1.5H (2)_", "P01_"]),
    place=st.tuples(st.integers(1, 32), st.integers(1, 48), st.integers(0, 120), st.integers(1, 9)),
)
def test_names_give_their_site_and_channel(layout, prefix, place):
    (name, template), (row, column, site, channel) = layout, place
    stem = template.format(p=prefix, w=well_name(row, column), r=row, c=column, s=site, n=channel)
    first = template.format(p=prefix, w="A01", r=1, c=1, s=1, n=1)  # alone, S01 may be no well
    found = recognise([f"{first}.tif", f"{stem}.tif"], [])
    groups = found.regex.fullmatch(stem)
    assert (found.name, int(groups["site"]), int(groups["channel"][-1])) == (name, site, channel)
    assert groups["well"] in (well_name(row, column), f"r{row:02d}c{column:02d}")


def harmony_index(names, version):
    def describe(channel):
        return (
            f"<ChannelName>{('Alexa 488', 'HOECHST µ')[channel - 1]}</ChannelName>"
            '<ImageResolutionX Unit="m">5E-07</ImageResolutionX>'
        )

    entries = "".join(
        f'<Entry ChannelID="{n}">{describe(n)}</Entry>' for n in (1, 2) if version > 5
    )
    images = "".join(
        f"<Image><URL>{name}</URL><ChannelID>{name[15]}</ChannelID>"
        f"{describe(int(name[15])) if version == 5 else ''}</Image>"
        for name in names
    )
    return (
        f'\ufeff<?xml version="1.0" encoding="utf-8"?><EvaluationInputData xmlns="V{version}">'
        '<Plates><Plate><PlateID>BR01</PlateID></Plate></Plates><Wells><Image id="1"/></Wells>'
        f"<Maps><Map>{entries}</Map></Maps><Images>{images}</Images></EvaluationInputData>"
    )


HARMONY = [
    f"r{row:02d}c03f01p{plane:02d}-ch{channel}sk1fk1fl1.tiff"
    for row in (2, 27)
    for channel, plane in ((1, 1), (1, 2), (2, 1))
]


@pytest.mark.parametrize(("version", "index"), [(5, "Index.idx.xml"), (7, "Index.xml")])
def test_harmony(tmp_path, version, index):
    write_text(write_images(tmp_path / "Images", *HARMONY) / index, harmony_index(HARMONY, version))
    for path in (tmp_path, tmp_path / "Images", tmp_path / "Images" / index):
        plate = open_plate(path)
        expected = {"B03_s1": [2, 3], "AA03_s1": [5, 6]}
        assert summary(plate) == ("Harmony", ("Alexa 488", "HOECHST µ"), 0.5, expected)
        assert (plate.name, plate.wells, plate.skipped) == ("BR01", ("B03", "AA03"), ())


def test_harmony_archive_with_a_folder_per_well(tmp_path):
    write_images(tmp_path / "images", *(f"{name[:6]}/{name}" for name in HARMONY))
    write_images(tmp_path / "flatfieldcorrection", "ch1.tiff")
    write_text(tmp_path / "index" / "Index.xml", harmony_index(HARMONY, 7))
    plate = open_plate(tmp_path)
    assert plate.channels == ("Alexa 488", "HOECHST µ")
    assert reasons(plate) == {"flatfieldcorrection/ch1.tiff": "correction image"}


def test_harmony_plate_map(tmp_path):
    plate = open_plate(write_images(tmp_path / "Images", *HARMONY))
    assert find_plate_map(plate) is None
    path = write_text(
        tmp_path / "Assaylayout" / "Doses.xml",
        '<AssayLayout xmlns="V5"><Layer><Name>Compound</Name>'
        "<Well><Row>2</Row><Col>3</Col><Value>Taxol</Value></Well>"
        "<Well><Row>2</Row><Col>4</Col><Value/></Well></Layer></AssayLayout>",
    )
    assert find_plate_map(plate) == path
    assert read_plate_map(path).to_dict("records") == [
        {"Plate": "", "Well": "B03", "Compound": "Taxol"}
    ]


def test_a_listed_plane_that_is_absent_fails_only_its_field(tmp_path):
    write_text(write_images(tmp_path, *HARMONY[1:]) / "Index.xml", harmony_index(HARMONY, 7))
    plate = open_plate(tmp_path)
    assert reasons(plate) == {HARMONY[0]: "listed by the instrument, but absent"}
    with pytest.raises(CellphenoError, match=f"{HARMONY[0]} is missing"):
        plate.read_field(plate.fields[0])
    assert len(plate.read_field(plate.fields[1])) == 2


def test_an_index_without_images(tmp_path):
    write_text(tmp_path / "Images" / "Index.xml", harmony_index(HARMONY, 7))
    with pytest.raises(CellphenoError, match=r"Index\.xml: it lists 6 images.*all are absent"):
        open_plate(tmp_path)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("<EvaluationInputData><Images>", "not readable XML"),
        ("", "not readable XML"),
        ('<!DOCTYPE a [<!ENTITY e "x">]><a><PlateID>&e;</PlateID></a>', "entities"),
        ("<a><Image><ChannelID>one</ChannelID></Image></a>", "damaged"),
    ],
)
def test_a_bad_index_leaves_the_plate_usable(tmp_path, text, reason):
    write_text(write_images(tmp_path / "p", *HARMONY) / "Index.xml", text)
    plate = open_plate(tmp_path)
    assert (plate.name, plate.channels, len(contents(plate))) == ("p", ("ch1", "ch2"), 2)
    assert reason in reasons(plate)["Index.xml"]


def test_imagexpress_export(tmp_path):
    names = [
        f"TimePoint_{time}/ZStep_{z}/My_Plate_B02_s10_w{wave}.TIF"
        for time in (1, 2)
        for wave, z in ((1, 0), (1, 1), (2, 1), (2, 2))
    ]
    htd = '"HTSInfoFile", Version 1.0\n"WaveName1", "DAPI"\n"WaveName2", "Texas Red"\n"EndFile"'
    write_text(write_images(tmp_path, *names) / "My_Plate.HTD", htd)
    expected = {"B02_s10": [1, 4], "B02_s10_t2": [5, 8]}
    assert summary(open_plate(tmp_path)) == ("ImageXpress", ("DAPI", "Texas Red"), None, expected)


def test_imagexpress_guid_thumbnail_and_description(tmp_path):
    description = (
        '<MetaData><PlaneInfo><prop id="spatial-calibration-x" type="float" value="0.65"/>'
        '<custom-prop id="_IllumSetting_" type="string" value="Cy5"/></PlaneInfo></MetaData>'
    )
    options = {"description": description, "metadata": None, "software": "MetaSeries"}
    save(tmp_path / f"x_C03_s1{GUID}.tif", flat(7), **options)
    save(tmp_path / f"x_C03_s1_thumb{GUID}.tif", flat(9), **options)
    plate = open_plate(tmp_path)
    assert summary(plate) == ("ImageXpress", ("Cy5",), 0.65, {"C03_s1": [7]})
    assert list(reasons(plate).values()) == ["thumbnail"]


def test_imagexpress_with_one_site_and_wave(tmp_path):
    write_text(write_images(tmp_path, "9987_B02.TIF") / "9987.HTD", '"WaveName1", "DAPI"')
    assert summary(open_plate(tmp_path)) == ("ImageXpress", ("DAPI",), None, {"B02_s1": [1]})


def test_imagexpress_hcs_ai(tmp_path):
    names = [f"timepoint0/a_b_t0_C05_s0_w{wave}_z{z}.tif" for wave in (0, 1) for z in (0, 1)]
    protocol = {
        "ObjectiveCalibration": {"PixelWidth": 0.58},
        "Wavelengths": [{"Index": i, "EmissionFilter": {"Name": n}} for i, n in enumerate("AB")],
    }
    jdce = json.dumps({"ImageStack": {"AutoLeadAcquisitionProtocol": protocol}})
    write_text(write_images(tmp_path / "experiment", *names) / "a_b.jdce", jdce)
    assert summary(open_plate(tmp_path)) == (
        "ImageXpress HCS.ai",
        ("A", "B"),
        0.58,
        {"C05_s0": [2, 4]},
    )


def write_yokogawa_metadata(folder):
    write_text(
        folder / "MeasurementDetail.mrf",
        f'<bts:MeasurementDetail {BTS} bts:ColumnCount="24">'
        '<bts:MeasurementChannel bts:HorizontalPixelDimension="0.325"/></bts:MeasurementDetail>',
    )
    write_text(
        folder / "assay.mes",
        f'<bts:S {BTS}><bts:Channel bts:Ch="1" bts:Target="DAPI"/>'
        '<bts:Channel bts:Ch="2" bts:Target="GFP"/></bts:S>',
    )
    write_text(
        folder / "MeasurementData.mlf",
        f'<bts:D {BTS}><bts:MeasurementRecord bts:Type="ERR" bts:Row="2" bts:Column="7" '
        'bts:FieldIndex="3">AF Error</bts:MeasurementRecord></bts:D>',
    )


@pytest.mark.parametrize(
    ("layout", "template", "field"),
    [
        ("Yokogawa CellVoyager", "Assay_#384_E07_T0001F002L01A0{0}Z01C0{0}.tif", "E07_s2"),
        ("Yokogawa CellVoyager", "p_B03.a1_T0001F001L01A01Z01C0{0}.png", "E09_s1"),
        ("Yokogawa CQ", "Projection/W0029F0001T0001Z000C{0}.tif", "B05_s1"),
    ],
)
def test_yokogawa(tmp_path, layout, template, field):
    write_images(tmp_path, template.format(1), template.format(2), "DC_DCAM#1_CAM3.tif")
    write_yokogawa_metadata(tmp_path)
    plate = open_plate(tmp_path)
    assert summary(plate) == (layout, ("DAPI", "GFP"), 0.325, {field: [1, 2]})
    assert reasons(plate) == {
        "DC_DCAM#1_CAM3.tif": "correction image",
        "MeasurementData.mlf": "the instrument failed at B07, field 3: AF Error",
    }


def test_a_channel_taken_twice_is_two_channels(tmp_path):
    write_images(tmp_path, *(f"p_E07_T0001F001L01A0{action}Z01C01.tif" for action in (1, 2)))
    assert contents(open_plate(tmp_path)) == {"E07_s1": [1, 2]}


def test_in_cell(tmp_path):
    waves = ("UV - DAPI", "Blue - FITC z 1", "Blue - FITC z 2")
    write_images(tmp_path, *(f"Plate_1_AB - 03(fld 02 wv {wave}).tif" for wave in waves))
    pairs = "".join(
        f'<Wavelength><ExcitationFilter name="{a}"/><EmissionFilter name="{b}"/></Wavelength>'
        for a, b in (("UV", "DAPI"), ("Blue", "FITC"))
    )
    xdce = (
        '<?xml version="1.0" encoding="ISO-8859-1"?><ImageStack>'
        f'<ObjectiveCalibration pixel_width="0.325" unit="µm"/>{pairs}</ImageStack>'
    )
    write_text(tmp_path / "run.xdce", xdce, "latin-1")
    channels = ("UV - DAPI", "Blue - FITC")
    assert summary(open_plate(tmp_path)) == ("IN Cell", channels, 0.325, {"AB03_s2": [1, 3]})


def test_in_cell_renamed(tmp_path):
    plate = open_plate(write_images(tmp_path, "C_13_fld_2_wv_405_Blue.tif"))
    assert summary(plate) == ("IN Cell", ("405_Blue",), None, {"C13_s2": [1]})


@pytest.mark.parametrize("extension", ["DIB", "C01"])
def test_cellomics(tmp_path, extension):
    pixels = np.arange(12, dtype="<u2").reshape(3, 4) * 300
    data = struct.pack("<4xii2xH36x", 4, 3, 16) + pixels.tobytes()
    data = data if extension == "DIB" else b"\0\0\0\x10" + zlib.compress(data)
    for end, length in (("f00d0", None), ("f00o1", None), ("f01d0", -14)):
        (tmp_path / f"HOST_1_120628160001_C18{end}.{extension}").write_bytes(data[:length])
    plate = open_plate(tmp_path)
    assert (plate.layout, plate.channels) == ("Cellomics", ("d0",))
    assert list(reasons(plate).values()) == ["overlay"]
    np.testing.assert_array_equal(plate.read(plate.fields[0], "d0"), pixels)
    with pytest.raises(CellphenoError, match=r"f01d0.*truncated"):
        plate.read(plate.fields[1], "d0")


def test_cellomics_without_fields(tmp_path):
    write_images(tmp_path, *(f"PC_090915160001_B02d{channel}.TIF" for channel in (0, 1)))
    assert summary(open_plate(tmp_path)) == ("Cellomics", ("d0", "d1"), None, {"B02_s1": [1, 2]})


def test_plates_that_share_a_folder(tmp_path):
    write_images(tmp_path, "PC_000000000001_A01f00d0.TIF", "PC_000000000002_A01f00d0.TIF")
    assert [plate.name for plate in open_plates(tmp_path)] == ["PC_000000000001", "PC_000000000002"]


def test_scanr(tmp_path):
    names = [f"B2--W00014--P00001--Z00000--T00000--{name}.tif" for name in ("dapi", "488 nm #1")]
    ome = (
        '<OME xmlns="ome"><Image><Pixels PhysicalSizeX="0.325"><Channel Name="dapi"/>'
        '<Channel Name="488 nm #1"/></Pixels></Image></OME>'
    )
    write_text(write_images(tmp_path / "data", *names) / "metadata.ome.xml", ome)
    assert summary(open_plate(tmp_path)) == (
        "ScanR",
        ("dapi", "488 nm #1"),
        0.325,
        {"B02_s1": [1, 2]},
    )


def test_scanrs_labels_are_no_wells(tmp_path):
    labels = enumerate(("p21", "TP53", "ctrl", "A4"), 1)
    names = [f"{label}--W{n:05}--P00001--Z00000--T00000--dapi.tif" for n, label in labels]
    assert open_plate(write_images(tmp_path, *names)).wells == ("A01", "A02", "A03", "A04")


def test_old_scanr(tmp_path):
    save(tmp_path / "data" / "--W00026--P00003--Z00000--T00000--cherry.tif", flat(32768 + 225))
    write_text(
        tmp_path / "experiment_descriptor.xml",
        "<?xml version='1.0'?><Cluster><I32><Name>Columns</Name><Val>2</Val></I32><Cluster>"
        "<Name>format typedef</Name><I32><Name>Columns</Name><Val>24</Val></I32></Cluster>"
        "<DBL><Name>spacing [µm]</Name><Val>9</Val></DBL>"
        "<DBL><Name>conversion factor um/pixel</Name><Val>0.645</Val></DBL></Cluster>",
        "latin-1",
    )
    assert summary(open_plate(tmp_path)) == ("ScanR", ("cherry",), 0.645, {"B02_s3": [225]})


def test_cytation(tmp_path):
    description = (
        "<BTIImageMetaData><ImageAcquisition><PixelWidth>8</PixelWidth>"
        "<ImageWidthMicrons>4</ImageWidthMicrons></ImageAcquisition></BTIImageMetaData>"
    )
    for value, name in enumerate(["1_2Z0_GFP", "1_2Z1_GFP", "2_2Z0_Bright Field"], 1):
        save(
            tmp_path / f"A1_01_{name}_001.tif", flat(value), description=description, metadata=None
        )
    write_images(tmp_path, "A1_-1_1_1_Stitched[GFP 469,525]_001.tif")
    plate = open_plate(tmp_path)
    assert summary(plate) == ("Cytation", ("GFP", "Bright Field"), 0.5, {"A01_s2": [2, 3]})
    assert "processed copy" in reasons(plate)["A1_-1_1_1_Stitched[GFP 469,525]_001.tif"]


@pytest.mark.parametrize(
    ("template", "channels"),
    [
        ("A1_01_{n}_2_{c}_001.tif", ("Texas_Red", "GFP_469")),
        ("A1_2Z0_{c}_{n}_001_.tif", ("Texas Red", "GFP")),
        ("A1_2_ZProj[Read 1_{c}]_{n}_001_-1.tif", ("GFP 469,525", "DAPI 377,447")),
        ("A1_-1_{n}_2_Stitched[{c}]_001.tif", ("GFP 469,525", "DAPI 377,447")),
    ],
)
def test_cytations_other_names(tmp_path, template, channels):
    write_images(tmp_path, *(template.format(n=n, c=c) for n, c in enumerate(channels, 1)))
    assert summary(open_plate(tmp_path)) == ("Cytation", channels, None, {"A01_s2": [1, 2]})


def test_evos_reads_its_raw_images(tmp_path):
    names = [f"scan_Plate_{kind}_p00_0_B02f00d0.TIF" for kind in ("D", "R", "M", "TR")]
    plate = open_plate(write_images(tmp_path, *names))
    assert (contents(plate), len(plate.skipped)) == ({"B02_s0": [2]}, 3)


def test_harmonys_fast_kinetics_are_time_points(tmp_path):
    names = [f"r02c02f01p01-ch1sk{sk}fk{fk}fl1.tiff" for sk in (1, 2) for fk in (1, 2)]
    plate = open_plate(write_images(tmp_path, *names))
    assert contents(plate) == {"B02_s1": [1], "B02_s1_t2": [2], "B02_s1_t3": [3], "B02_s1_t4": [4]}


def test_leica_matrix(tmp_path):
    names = [
        f"experiment--a/slide--S00/chamber--U{u:02}--V{v:02}/field--X{x:02}--Y{y:02}/image--L{t:04}"
        f"--S00--U{u:02}--V{v:02}--J20--E00--O00--X{x:02}--Y{y:02}--T{t:04}--Z00--C0{c}.ome.tif"
        for u, v, x, y, t in ((2, 0, 0, 0, 0), (2, 0, 0, 0, 1), (0, 1, 1, 0, 0), (0, 1, 0, 1, 0))
        for c in (0, 1)
    ]
    plate = open_plate(write_images(tmp_path, *names))
    expected = {"A03_s1": [1, 2], "A03_s1_t2": [3, 4], "B01_s2": [5, 6], "B01_s1001": [7, 8]}
    assert summary(plate) == ("Leica Matrix", ("C00", "C01"), None, expected)
    assert plate.name == "experiment--a"


def test_squid(tmp_path):
    write_images(tmp_path, *(f"{time}/B2_0_0_Fluorescence_405_nm_Ex.tiff" for time in (0, 1)))
    objective = {"magnification": 20, "tube_lens_f_mm": 180}
    stated = {"objective": objective, "tube_lens_mm": 90, "sensor_pixel_size_um": 5}
    write_text(tmp_path / "acquisition parameters.json", json.dumps(stated))
    expected = {"B02_s0": [1], "B02_s0_t2": [2]}
    assert summary(open_plate(tmp_path)) == ("Squid", ("Fluorescence_405_nm_Ex",), 0.5, expected)


def test_acquifer(tmp_path):
    write_images(tmp_path, "WE00020---B005--PO01--LO001--CO6--SL010--PX16250--PW0040.tif")
    assert summary(open_plate(tmp_path)) == ("Acquifer", ("CO6",), 1.625, {"B05_s1": [1]})


def test_load_data_finds_images_below_its_own_folder(tmp_path):
    write_images(tmp_path, "P1/a.tif", "P1/b.tif", "P1/c.tif", "P2/a.tif", "P2/b.tif")
    rows = [("P1", 3, "a", "b"), ("P1", 4, "c", "gone"), ("P2", 3, "a", "b"), ("P3", 3, "a", "b")]
    table = write_text(
        tmp_path / "load_data.csv",
        "Metadata_Barcode,Metadata_RowNumber,Metadata_Column,FileName_DNA,PathName_DNA,"
        "URL_Actin,FileName_Illum\n"
        + "".join(
            f"{plate},2,{column},{dna}.tif,Z:\\old\\{plate},file:/old/{plate}/{actin}.tif,i.npy\n"
            for plate, column, dna, actin in rows
        ),
    )
    first, second = open_plates(table)
    assert (first.name, first.channels, first.wells) == ("P1", ("DNA", "Actin"), ("B03", "B04"))
    assert (contents(second), second.notes) == (
        {"B03_s1": [4, 5]},
        ("no image of plate P3 is present",),
    )
    with pytest.raises(CellphenoError, match=r"gone\.tif is missing"):
        first.read_field(first.fields[1])


def test_load_data_never_leaves_its_folder(tmp_path):
    write_images(tmp_path / "outside", "a.tif")
    text = f"FileName_DNA,PathName_DNA\na.tif,{tmp_path / 'outside'}\n"
    with pytest.raises(CellphenoError, match="absent from its folder"):
        open_plate(write_text(tmp_path / "inside" / "load_data.csv", text))


def test_load_data_with_frames_of_one_file(tmp_path):
    save(tmp_path / "a.tif", np.stack([flat(1), flat(2)]))
    text = "FileName_DNA,Frame_DNA,FileName_GFP,Frame_GFP\na.tif,1,a.tif,0\n"
    assert contents(open_plate(write_text(tmp_path / "load.csv", text))) == {"a.tif": [2, 1]}


def test_load_data_without_wells_names_each_field_once(tmp_path):
    write_images(tmp_path, "a/dna.tif", "b/dna.tif")
    table = write_text(tmp_path / "load.csv", "FileName_DNA,PathName_DNA\ndna.tif,a\ndna.tif,b\n")
    assert contents(open_plate(table)) == {"dna.tif_s1": [1], "dna.tif_s2": [2]}
