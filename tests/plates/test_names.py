"""Folders that no instrument named, and users' own patterns."""

import dataclasses
import itertools
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import (
    Plate,
    match_pattern,
    open_plate,
    open_plates,
    parse_well,
    well_name,
)
from napari_cellpheno.plates.discovery.infer_wells import entries_with_wells
from tests.plates.files import contents, reasons, write_images

GRID = {"B02_s1": [1, 2], "B02_s10": [3, 4], "C11_s1": [5, 6], "C11_s10": [7, 8]}
STAINS = ("DAPI", "GFP")


def grid(template):
    places = itertools.product(("B02", "C11"), (1, 10), enumerate(STAINS, 1))
    return [
        template.format(
            well=well,
            lower=well.lower(),
            row=well[0],
            column=int(well[1:]),
            site=site,
            stain=stain,
            number=number,
            count=count,
            drug="DMSO" if well == "B02" else "Taxol_10_uM",
        )
        for count, (well, site, (number, stain)) in enumerate(places)
    ]


@pytest.mark.parametrize(
    "template",
    [
        "{well}_s{site}_{stain}.tif",
        "plate_{row}{column}_site{site}_{stain}.png",
        "{lower}_s{site}_{stain}.TIF",
        "{well}_{site}_{stain}.tif",
        "{well}-{stain}-{site}.tif",
        "{stain}_{well}_{site}.tif",
        "{well}_{drug}_s{site}_{stain}.tif",
        "{drug}_{well}_s{site}_{stain}.tif",
        "P01_{well}_F{site:03d}_{stain}.tif",
        "2024-01-05 U2OS H2B_{well}_20x_p{site}_{stain}.tif",
        "{count:04d}_{well}_s{site}_w{number}{stain}.tif",
        "Well{well}_Point{well}_{site:04d}_Channel{stain}_Seq{count:04d}.tif",
        "Well {row}{column} Field {site} {stain}.tif",
        "row{row}_col{column}_s{site}_{stain}.tif",
        "{well}/F{site:02d}_{stain}.tif",
        "{well}/{well}_s{site}_{stain}.tif",
        "{well}/{site}/{stain}.tif",
        "{well}_{drug}/{stain}_{site}.tif",
        "{well}-Site_{site}/img_000000000_{stain}_000.tif",
        "{row}/{column:02d}/{site}_{stain}.tif",
        "{stain}/{well}_s{site}.tif",
    ],
)
def test_stains_in_names(tmp_path, template):
    plate = open_plate(write_images(tmp_path, *grid(template)))
    assert (plate.channels, plate.wells, plate.root) == (STAINS, ("B02", "C11"), tmp_path)
    assert contents(plate) == GRID


@pytest.mark.parametrize(
    ("template", "channels"),
    [
        ("{well}_f{site:02d}_ch{number}.tiff", ("ch1", "ch2")),
        ("{well}s{site}c{number}.tif", ("c1", "c2")),
        ("{well}_{site}_{number}.tif", ("ch1", "ch2")),
        ("{well}_s{site}_w{number}.tif", ("w1", "w2")),
        ("C{number}-{well}_s{site}.tif", ("C1", "C2")),
        ("Channel {number}-07-{row}-{column:02d}-{site:02d}.tif", ("Channel 1", "Channel 2")),
    ],
)
def test_numbered_channels(tmp_path, template, channels):
    plate = open_plate(write_images(tmp_path, *grid(template)))
    assert (plate.channels, contents(plate)) == (channels, GRID)


@pytest.mark.parametrize("template", ["B02_s{}_{}.tif", "img{}_{}.tif"])
@pytest.mark.parametrize(
    "channels",
    [("Alexa 488", "DNA", "Texas Red"), ("anti_LC3", "Hoechst_33342"), ("DNA", "H3", "p53", "S6")],
)
def test_channel_names_of_any_form(tmp_path, template, channels):
    names = [template.format(site, channel) for site in (1, 2) for channel in channels]
    plate = open_plate(write_images(tmp_path, *names))
    assert (plate.channels, len(plate.fields)) == (channels, 2)


@given(
    wells=st.sets(st.tuples(st.integers(1, 16), st.integers(1, 24)), min_size=1, max_size=6),
    sites=st.sets(st.integers(0, 120), min_size=1, max_size=3),
    stains=st.sets(st.sampled_from(["DNA", "Actin", "LAMP1", "Cy5", "488"]), min_size=2),
    prefix=st.sampled_from(["", "screen_", "2024-03-01 HeLa_", "exp #2 (b)_"]),
    tag=st.sampled_from(["s", "f", "site", "fld ", "Pos"]),
    gap=st.sampled_from("_- "),
)
def test_any_set_of_places_is_recovered(wells, sites, stains, prefix, tag, gap):
    places = list(itertools.product([well_name(*well) for well in wells], sites, stains))
    names = [f"{prefix}{well}{gap}{tag}{site}{gap}{stain}.tif" for well, site, stain in places]
    assert [(c.well, c.site, c.channel) for c in entries_with_wells(names)] == places


@pytest.mark.parametrize("template", ["img{}_{}.tif", "{1}_img{0}.tif", "{1}/img{0}.tif"])
def test_images_without_wells_pair_up(tmp_path, template):
    names = [template.format(n, stain) for n in (2, 10) for stain in ("dapi", "gfp")]
    plate = open_plate(write_images(tmp_path, *names))
    assert (plate.channels, plate.wells) == (("dapi", "gfp"), ())
    assert contents(plate) == {"img2": [1, 2], "img10": [3, 4]}


@pytest.mark.parametrize(
    "names",
    [
        ("cells.tif", "coins.png", "nuclei.tif"),
        ("1_control.tif", "1_treated.tif", "2_control.tif", "2_treated.tif"),
        ("control/1.tif", "control/2.tif", "treated/1.tif"),
        ("dapi_1.tif", "dapi_2.tif"),
    ],
)
def test_unrelated_images_are_a_field_each(tmp_path, names):
    plate = open_plate(write_images(tmp_path, *names))
    assert contents(plate) == {name: [value] for value, name in enumerate(names, 1)}


def test_planes_are_projected_and_times_are_fields(tmp_path):
    names = [f"B02_t{time}_z{z}_DNA.tif" for time in (1, 2) for z in (1, 2, 3)]
    plate = open_plate(write_images(tmp_path, *names))
    assert contents(plate) == {"B02_s1": [3], "B02_s1_t2": [6]}
    assert plate.notes == ("z-stacks of 3 planes are projected, unless kept whole",)


@pytest.mark.parametrize(
    ("names", "plates"),
    [
        (["P1/B02_DNA.tif", "P2/B02_DNA.tif"], ["P1", "P2"]),
        (["plate10_A01_DNA.tif", "plate2_B01_DNA.tif"], ["plate2", "plate10"]),
        (["ctl_A01_DNA.tif", "ko_A01_DNA.tif"], ["ctl", "ko"]),
        (["mon/run/A01_DNA.tif", "tue/run/A01_DNA.tif"], ["mon_run", "tue_run"]),
        (["one/Images/A01_DNA.tif", "two/Images/A01_DNA.tif"], ["one", "two"]),
    ],
)
def test_several_plates(tmp_path, names, plates):
    assert [plate.name for plate in open_plates(write_images(tmp_path, *names))] == plates
    with pytest.raises(CellphenoError, match="holds 2 plates"):
        open_plate(tmp_path)


def test_what_is_not_data_is_skipped(tmp_path):
    strays = {
        "._B02_s1_DAPI.tif": "system file",
        "B02_s1_DAPI_cp_masks.png": "mask",
        "B02_s1_merge.tif": "overlay",
        "overview.png": "no well in its name",
        "figures/plot.png": "no well in its name",
        "B02_s1_BF.tif": "only 1 of 4 fields have the channel BF",
    }
    names = grid("{well}_s{site}_{stain}.tif")
    write_images(tmp_path, *names, *strays, "run.cellpheno/demo/D04_s1_DAPI.tif")
    plate = open_plate(tmp_path)
    assert (contents(plate), reasons(plate)) == (GRID, strays)
    assert open_plate(tmp_path / "run.cellpheno" / "demo").wells == ("D04",)


@pytest.mark.parametrize("rival", ["B02_s1_GFP.png", "B2_s01_GFP.tif", "B02_s1_GFP copy.tif"])
def test_two_files_in_one_place_are_an_error(tmp_path, rival):
    write_images(tmp_path, *grid("{well}_s{site}_{stain}.tif"), rival)
    with pytest.raises(CellphenoError, match="claim the same") as error:
        open_plate(tmp_path)
    assert rival in str(error.value) and "B02_s1_GFP.tif" in str(error.value)


@pytest.mark.parametrize(
    "pattern",
    [
        "x{channel}q{site}*~{well}",
        "x{channel}q{site}-*~{row}{col}.tif",
        r"x(?P<Channel>[A-Z]+)q(?P<Site>\d+).*~(?P<Well>\w\d+)",
    ],
)
def test_own_pattern(tmp_path, pattern):
    write_images(tmp_path, *grid("x{stain}q{site}-{count}~{well}.tif"), "z.tif")
    plate = open_plate(tmp_path, pattern=pattern)
    assert (plate.channels, contents(plate), list(reasons(plate))) == (STAINS, GRID, ["z.tif"])
    first, *_, last = match_pattern(tmp_path, pattern)
    assert {"channel": "DAPI", "site": "1", "well": "B02"}.items() <= first.values.items()
    assert (last.path, last.values) == ("z.tif", {})


def test_pattern_without_wells(tmp_path):
    write_images(tmp_path, "a/liver-LAMP1.tif", "a/liver-EEA1.tif")
    for pattern in ("{field}-{channel}", "*-{channel}"):
        assert contents(open_plate(tmp_path, pattern=pattern)) == {"liver": [2, 1]}


def test_pattern_across_folders(tmp_path):
    write_images(tmp_path, "x/B02/1/a.tif", "x/B02/2/a.tif", "y/B02/1/a.tif")
    x, y = open_plates(tmp_path, pattern="{well}/{site}/{channel}")
    assert (x.name, contents(x), contents(y)) == (
        "x",
        {"B02_s1": [1], "B02_s2": [2]},
        {"B02_s1": [3]},
    )


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("{wel}", "cannot use"),
        ("*.tif", "names no part"),
        ("(?P<well>[", "no regular expression"),
        ("{row}_{site}", "both a row and a column"),
        ("q{well}", "matches no image"),
    ],
)
def test_bad_patterns(tmp_path, pattern, message):
    with pytest.raises(CellphenoError, match=message):
        open_plate(write_images(tmp_path, "B02.tif"), pattern=pattern)


def test_fields_are_found_by_any_name(tmp_path):
    plate = open_plate(write_images(tmp_path, *grid("{well}/s{site}_{stain}.tif")))
    for text in ("C11_s1", "c11_S1", "C11/s1_GFP", r"D:\old\C11\s1_DAPI.tif"):
        assert [field.name for field in plate.find_fields(text)] == ["C11_s1"]
    assert [field.name for field in plate.find_fields("s1_GFP.tif")] == ["B02_s1", "C11_s1"]
    assert plate.find_fields("s7_GFP.tif") == plate.find_fields("") == []


def test_a_stored_plate_can_be_repointed(tmp_path):
    plate = open_plate(write_images(tmp_path / "old", *grid("{well}_s{site}_{stain}.tif")))
    adapter = TypeAdapter(Plate)
    assert plate.find_fields("B02_s1") and adapter.validate_json(adapter.dump_json(plate)) == plate
    moved = dataclasses.replace(plate, root=(tmp_path / "old").rename(tmp_path / "new"))
    assert contents(moved) == GRID
    assert moved.files(moved.fields[0]) == [moved.root / f"B02_s1_{s}.tif" for s in STAINS]


def test_the_first_stored_form_still_opens(tmp_path):
    stored = """{"name": "p", "root": ".", "layout": "Harmony", "channels": ["DNA"],
        "fields": [{"name": "A01_s1", "well": "A01", "site": 1, "time": 1, "sources":
            [{"channel": "DNA", "files": ["a.tif", "b.tif"], "index": null, "series": 0,
              "frame": 0}]}],
        "pixel_size_um": 0.5, "skipped": [{"path": "c", "reason": "mask"}], "notes": []}"""
    plate = TypeAdapter(Plate).validate_json(stored)
    root = write_images(tmp_path, "a.tif", "b.tif")
    assert contents(dataclasses.replace(plate, root=root)) == {"A01_s1": [2]}


def test_indexing_leaves_heavy_libraries_unloaded(tmp_path):
    script = (
        "import sys, napari_cellpheno.plates as p; p.open_plate(sys.argv[1]);"
        "print({'pandas', 'zarr', 'skimage', 'scipy'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, str(write_images(tmp_path, "B02_DNA.tif"))]
    assert subprocess.check_output(command, text=True).strip() == "set()"


def test_a_time_that_is_a_wells_treatment(tmp_path):
    plate = open_plate(write_images(tmp_path, "B02_24h_DAPI.tif", "C03_48h_DAPI.tif"))
    assert contents(plate) == {"B02_s1_24h": [1], "C03_s1_48h": [2]}


def test_metamorph_names_with_no_wells(tmp_path):
    names = [f"exp_{wave}_s{site}_t1.TIF" for site in (1, 2) for wave in ("w1DAPI", "w2GFP")]
    plate = open_plate(write_images(tmp_path, *names))
    assert contents(plate) == {"exp_s1_t1": [1, 2], "exp_s2_t1": [3, 4]}


TREATMENTS = ("DMSO", "Taxol_10_uM", "p53", "DMSO", "E2", "Noco", "C16")
ONE_ROW = ("B02", "B03", "B10", "B11")
MANY_ROWS = ("A01", "A24", "C09", "F01", "O24", "P01", "P09")


@pytest.mark.parametrize("wells", [ONE_ROW, MANY_ROWS, (*MANY_ROWS, "S01", "Z48", "AF48")])
@pytest.mark.parametrize(
    "template",
    [
        "{well}_f{site:02d}_w{number}",
        "{well}_F{site:02d}_w{number}",
        "{well}_s{site}_t01_w{number}",
        "{well}_t01_s{site}_w{number}",
        "{short}_s{site}_w{number}",
        "{short}_s{site:02d}_w{number}",
        "{drug}_{well}_s{site}_{stain}",
        "{drug}_{short}_{site}_{stain}",
        "{well}_{drug}_s{site}_{stain}",
        "{stain}_{well}_s{site}",
        "E14_{well}_s{site}_{stain}",
        "R1_{short}_s{site}_{stain}",
        "{drug}_R{row:02d}_C{column:02d}_s{site}_{stain}",
        "{short}/f{site}_{stain}",
    ],
)
def test_nothing_else_in_a_name_passes_for_its_well(tmp_path, template, wells):
    names = [
        template.format(
            well=well,
            short=f"{well[:-2]}{int(well[-2:])}",
            row=parse_well(well)[0],
            column=parse_well(well)[1],
            drug=drug,
            site=site,
            number=number,
            stain=stain,
        )
        + ".tif"
        for well, drug in zip(wells, itertools.cycle(TREATMENTS))
        for site in (1, 10)
        for number, stain in ((1, "DAPI"), (2, "H3"))
    ]
    fields = [f"{well}_s{site}" for well in wells for site in (1, 10)]
    expected = {field: [2 * i + 1, 2 * i + 2] for i, field in enumerate(fields)}
    assert contents(open_plate(write_images(tmp_path, *names))) == expected


def test_a_site_alone_is_no_well(tmp_path):
    names = [f"{start}_s1_DAPI.tif" for start in ("B02", "B03", "C02", "blank")]
    plate = open_plate(write_images(tmp_path, *names))
    assert plate.wells == ("B02", "B03", "C02")
    assert reasons(plate) == {"blank_s1_DAPI.tif": "no well in its name"}
