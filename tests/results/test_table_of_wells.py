"""`cellpheno hits` on a table of wells, as people save and type it."""

import pandas as pd
import pytest

HEADER = "Metadata_Plate,Metadata_Well,Role,Metadata_Compound,Cells,Count_mitotic"


def table(tmp_path, header=HEADER, value=str, last_line=""):
    """Twelve controls and eight samples of 1,000 cells, of which C09 alone is a hit."""
    wells = [f"B{n:02},negative,DMSO" for n in range(1, 13)]
    wells += [f"C{n:02},sample,cpd{n}" for n in range(2, 10)]
    counts = [36 + 5 * i % 9 for i in range(19)] + [400]
    rows = [f"P1,{well},1000,{value(count)}" for well, count in zip(wells, counts, strict=True)]
    file = tmp_path / "wells.csv"
    file.write_text("\n".join([header, *rows, last_line]), encoding="utf-8")
    return file


def hits(cellpheno, file, *options):
    said = cellpheno("hits", file, "-o", file.with_name("hits.csv"), *options)
    scores = pd.read_csv(file.with_name("hits.csv"))
    assert scores.loc[scores["Hit"], "Metadata_Well"].tolist() == ["C09"]
    return " ".join(said.split())


@pytest.mark.parametrize("header", [HEADER.lower(), HEADER.upper(), HEADER.replace("_", " ")])
def test_headings_in_any_spelling_give_the_same_readout(cellpheno, tmp_path, header):
    assert "40.0%" in hits(cellpheno, table(tmp_path, header))


def test_a_stray_text_is_a_missing_value_and_is_said(cellpheno, tmp_path):
    file = table(tmp_path, value=lambda count: "n.d." if count == 43 else count)
    assert "Count_mitotic is no number in 2 wells, such as 'n.d.'" in hits(cellpheno, file)


def test_a_fraction_may_be_written_in_per_cent(cellpheno, tmp_path):
    file = table(tmp_path, HEADER.replace("Count", "Fraction"), lambda count: f"{count / 10}%")
    assert "40.0%" in hits(cellpheno, file)


def test_lines_and_columns_that_are_not_tested_are_said(cellpheno, tmp_path):
    file = table(tmp_path, HEADER.replace("Count_mitotic", "Mean area"), last_line="Total,,,,20000")
    said = hits(cellpheno, file)
    assert "Not tested: Cells." in said
    assert "such as 'Total' on line 22" in said


def test_two_spellings_of_one_column_are_refused(cellpheno, tmp_path):
    file = table(tmp_path, HEADER.replace("Cells", "count mitotic"))
    assert "count mitotic and Count_mitotic" in cellpheno("hits", file, code=1)
