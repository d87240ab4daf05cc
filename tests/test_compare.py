import numpy as np
import pandas as pd
import pytest

from napari_cellpheno.cli import main
from napari_cellpheno.project.comparing import project_cells, table_cells
from tests.study.cells import twins

QUICK = ["--classifiers", "linear", "--analyses", "none"]


@pytest.fixture
def table():
    X, y = twins()
    return pd.DataFrame(X).add_prefix("f").assign(Phenotype=y)


@pytest.fixture
def compare(capsys, tmp_path):
    """Runs the command, and returns its exit code and all that it printed."""

    def run(source, *options):
        if isinstance(source, pd.DataFrame):
            source.to_csv(tmp_path / "cells.csv", index=False)
            source = tmp_path / "cells.csv"
        with pytest.raises(SystemExit) as exit:
            main(["compare", str(source), "-o", str(tmp_path / "study"), *options])
        return exit.value.code, "".join(capsys.readouterr())

    return run


def test_a_table_gives_a_page_figures_and_tables(compare, table, tmp_path):
    table["Phenotype"] = table["Phenotype"].replace({"a": "<b>$x^{$", "b": "=1+1"})
    code, said = compare(
        table, "--classifiers", "linear,gentle", "--folds", "3", "--analyses", "all"
    )
    folder = tmp_path / "study"
    scores = pd.read_csv(folder / "classifiers.csv")
    assert code == 0
    assert set(scores["classifier"]) == {"linear", "gentle"}
    assert scores["accuracy"].between(0.7, 0.95).all()
    page = (folder / "study.html").read_text(encoding="utf-8")
    assert next(line for line in said.splitlines() if line.startswith("Use the")) in page
    assert "&lt;b&gt;$x" in page
    assert "<b>" not in page
    assert '"\'=1+1"' in (folder / "typical.csv").read_text(encoding="utf-8")
    assert page.count("<img") == len(list(folder.glob("*.png"))) == 11
    assert len(list(folder.glob("*.csv"))) == 13

    assert compare(table, *QUICK)[0] == 0
    assert not list(folder.glob("merging.*")), "left from the earlier study"


def test_a_project_is_studied_with_its_wells_held_out(compare, labelled, tmp_path):
    code, said = compare(labelled.folder, *QUICK)
    assert code == 0
    assert "with wells held out" in said
    assert "--classifier linear" in said
    cells, examples = project_cells(labelled)
    typical = pd.read_csv(tmp_path / "study" / "typical.csv")
    assert sorted(typical["x"]) == pytest.approx(
        sorted(place.x for place in examples.places), abs=0.06
    )
    assert set(cells.y) == {phenotype.name for phenotype in labelled.phenotypes.all()}


def test_only_features_are_learnt_from(table, tmp_path):
    rows = np.arange(len(table))
    table = table.assign(
        Metadata_Plate=np.where(rows < 60, "p1", "p2"),
        Metadata_Well=np.where(rows % 2, "B02", "B03"),
        ImageNumber=rows // 10,
        Location_Center_X=rows,
        label=rows,
        Comment="fine",
        Amount=rows % 2 * 10.0,
        Call=pd.factorize(table["Phenotype"])[0] / 2,
        Empty=np.nan,
        Phenotype=pd.Categorical(table["Phenotype"].where(rows >= 5)),
        f5=table["f5"].astype("Float64").where(rows > 9),
    )
    table.to_parquet(tmp_path / "cells.parquet")
    cells = table_cells(tmp_path / "cells.parquet")
    assert cells.columns == ("f0", "f1", "f2", "f3", "f4", "f5")
    assert cells.identities["table_row"].tolist() == list(range(6, 121))
    assert (len(set(cells.wells)), len(set(cells.fields))) == (4, 24)
    assert cells.notes == (
        "Not features, being text: Comment.",
        "Not features, being constant within wells: Amount.",
        "Not features, being the same in every cell: Empty.",
        "Left out 5 rows with no phenotype.",
        "Not features, being constant within phenotypes: Call.",
    )


@pytest.mark.parametrize("labels", [[1.0, 2.0, np.nan], [b"1", b"2", b""], [" 1", "2 ", "NA"]])
def test_labels_of_any_type_are_names(labels, tmp_path):
    pd.DataFrame({"area": [1, 2, 3], "phenotype": labels}).to_parquet(tmp_path / "cells.parquet")
    assert table_cells(tmp_path / "cells.parquet").y.tolist() == ["1", "2"]


def test_an_export_is_studied_on_the_users_labels_not_the_predictions(labelled, tmp_path):
    labelled.train()
    labelled.classify()
    labelled.results.export_cells(tmp_path / "cells.parquet", features=True)
    cells = table_cells(tmp_path / "cells.parquet")
    assert sorted(cells.y) == sorted(project_cells(labelled)[0].y)
    assert "Label column was used" in cells.notes[0]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.drop(columns="Phenotype"), [], "cells.csv has no column named Phenotype"),
        (lambda t: t[["Phenotype"]].assign(note="x"), [], "cells.csv has no column of numbers"),
        (lambda t: t.assign(Phenotype=""), [], "too few labelled cells"),
        (lambda t: t[:32], [], "30 of a, 2 of b"),
        (lambda t: t.assign(Phenotype=t["f0"]), [], "too few labelled cells"),
        (lambda t: t, ["--classifiers", "svm"], "no classifier called 'svm'. Choose from linear,"),
        (lambda t: t, ["--folds", "1"], "folds = '1'"),
    ],
)
def test_bad_input_is_refused_in_a_sentence(compare, table, change, options, message):
    code, said = compare(change(table), *options)
    assert code == 1
    assert message in said


def test_files_that_are_not_a_studys_are_not_overwritten(compare, table, tmp_path):
    (tmp_path / "study").mkdir()
    table.to_csv(mine := tmp_path / "study" / "features.csv", index=False)
    code, said = compare(mine, *QUICK)
    assert (code, len(pd.read_csv(mine))) == (1, 120)
    assert "would overwrite" in said


def test_a_project_with_no_labels_is_refused(compare, project):
    code, said = compare(project.folder)
    assert code == 1
    assert "too few labelled cells to compare classifiers on: none" in said
