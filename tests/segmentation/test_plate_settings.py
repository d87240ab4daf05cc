"""What is decided once per plate: the channels, and the calibrated settings."""

import pytest
from skimage.segmentation import expand_labels

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.segmentation import CellSettings, NucleiSettings, calibrate, propose_channels
from tests.segmentation.fields import blank_fields, field
from tests.segmentation.test_nuclei import photographed

BLANK = blank_fields()


def test_calibration_ignores_blank_and_nearly_blank_fields():
    samples = [BLANK["gaussian"], field(30)[0], BLANK["zeros"], field(12, 1)[0], field(12, 2)[0]]
    settings = calibrate(samples, NucleiSettings())
    assert settings.diameter == pytest.approx(30, rel=0.1)
    assert settings.polarity == "bright"


def test_calibration_keeps_what_the_user_set():
    given = NucleiSettings(diameter=21, splitting=2)
    assert calibrate([65535 - field()[0]], given) == given.changed(polarity="dark")


@pytest.mark.parametrize("samples", [[], [BLANK["gaussian"], BLANK["zeros"]]])
def test_nothing_is_calibrated_on_nothing(samples):
    assert calibrate(samples, NucleiSettings()) == NucleiSettings()


def test_the_two_forms_share_no_name():
    assert not NucleiSettings.model_fields.keys() & CellSettings.model_fields.keys()


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["GFP", "DAPI"], ("DAPI", "GFP")),
        (["Tubulin", "HOECHST 33342", "Phalloidin-568"], ("HOECHST 33342", "Phalloidin-568")),
        (["OrigRNA", "OrigAGP", "OrigDNA"], ("OrigDNA", "OrigAGP")),
        (["Nucleolin", "w2_H2B-GFP", "CellMask"], ("w2_H2B-GFP", "CellMask")),
        (["Cytochrome c", "DRAQ5", "actin"], ("DRAQ5", "actin")),
        (["Brightfield", "Phase", "ch3"], ("ch3", None)),
        (["TL_10", "Actin", "Blue"], ("Blue", "Actin")),
        (["DAPI", "H2B"], ("DAPI", None)),
        (["Brightfield"], ("Brightfield", None)),
        (["1", "2"], ("1", "2")),
    ],
)
@pytest.mark.parametrize("blank", [False, True])
def test_channels_by_name(names, expected, blank):
    samples = [dict.fromkeys(names, BLANK["zeros"])] if blank else []
    assert propose_channels(samples, names) == expected


def test_channels_by_content():
    samples = [{"a": BLANK["zeros"]}]
    for seed in range(3):
        dna, nuclei = field(16, 40, seed=seed, room=20)
        samples.append(
            {
                "a": photographed((nuclei > 0) & (nuclei % 8 == 0)),  # a mitotic marker
                "b": photographed(0 * nuclei),
                "c": photographed(expand_labels(nuclei, 12) > 0),
                "d": dna,
            }
        )
    assert propose_channels(samples, list("abcd")) == ("d", "c")


def test_the_body_channel_is_the_one_around_the_nuclei_that_the_user_named():
    sample = {}
    for names, count, seed in (("ab", 40, 0), ("cd", 15, 1)):
        dna, nuclei = field(16, count, seed=seed, room=20)
        sample |= zip(names, (dna, photographed(expand_labels(nuclei, 12) > 0)), strict=True)
    assert propose_channels([sample], list("abcd")) == ("a", "b")
    assert propose_channels([sample], list("abcd"), dna="c") == ("c", "d")


def test_no_channels():
    with pytest.raises(CellphenoError, match="no channels"):
        propose_channels([], [])
