import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier

from napari_cellpheno.classifiers import LinearSVM, cross_validate
from napari_cellpheno.classifiers.alternatives import REGISTRY, Entry
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.study import StudySettings, run_study
from tests.classifiers.cells import blobs, wells_without_phenotypes
from tests.study.cells import study_cells, twins

WELLS = np.arange(120) % 6


def quick(*classifiers, **more):
    return StudySettings.checked(classifiers=classifiers, **{"analyses": (), **more})


@pytest.fixture(scope="module")
def study():
    settings = quick("joint-50", "rbf", "linear", analyses=["all"])
    return run_study(study_cells(*twins(), wells=WELLS), settings)


def test_scores_are_those_of_the_projects_own_cross_validation(study):
    expected = cross_validate(LinearSVM(), *twins(), wells=WELLS)
    np.testing.assert_array_equal(study.scores["linear"].probabilities, expected.probabilities)
    table = study.tables["classifiers"].set_index("classifier")
    assert table.loc["linear", "accuracy"] == expected.accuracy
    assert table["accuracy"].is_monotonic_decreasing
    assert "5 folds with wells held out" in study.verdict
    assert study.upper_bound > table["accuracy"].max()


def test_the_look_alikes_merge_first_and_that_mends_the_accuracy(study):
    assert study.merges[0] == [["a"], ["b"]]
    accuracy = study.tables["merging"].pivot(index="phenotypes", columns="classifier")["accuracy"]
    assert accuracy.index.tolist() == [2, 3, 4]
    assert accuracy.loc[3].tolist() == pytest.approx([119 / 120] * 2)
    assert accuracy.loc[4].max() < 0.9


def test_the_mislabelled_cell_heads_the_misclassified_and_is_the_least_typical(study):
    worst = study.tables["misclassified"].iloc[0]
    assert (worst.name, worst["phenotype"], worst["taken_for"]) == (119, "c", "d")
    assert set(study.tables["misclassified"].drop(119)["phenotype"]) == {"a", "b"}
    assert study.tables["typical"].loc[119, "rank"] == 31


def test_curves_end_at_the_whole_study(study):
    sizes, features = (
        study.tables[n].query("classifier == 'linear'") for n in ("sizes", "features")
    )
    assert sizes["training_cells"].iloc[-1] == 96
    assert sizes["accuracy"].iloc[-1] == study.scores["linear"].accuracy > sizes["accuracy"].iloc[0]
    assert features["features"].tolist() == [1, 2, 4, 6]
    assert features["accuracy"].iloc[0] < features["accuracy"].iloc[2]
    assert {"f2", "f3"} & set(study.tables["selected"]["feature"])
    assert set(study.tables["rules"]["classifier"]) == {"joint-50"}


def test_results_depend_on_neither_the_workers_nor_the_order_of_rows():
    X, y = twins()
    one = run_study(study_cells(X, y), quick("lda", "network", folds=3), workers=1)
    other = run_study(study_cells(X[::-1], y[::-1]), quick("lda", "network", folds=3), workers=3)
    for name, scores in one.scores.items():
        np.testing.assert_array_equal(scores.probabilities, other.scores[name].probabilities[::-1])
    pd.testing.assert_frame_equal(one.tables["pairs"], other.tables["pairs"])


def test_the_papers_folds_are_flattered_by_wells_and_ours_are_not():
    X, y, wells = wells_without_phenotypes(cells=10)
    cells = study_cells(X, y, wells=wells)
    ours, theirs = (run_study(cells, quick("linear", protocol=p)) for p in ("grouped", "abbas"))
    assert ours.verdict.startswith("No classifier is clearly better than guessing")
    assert theirs.scores["linear"].accuracy > 0.95
    assert "20 folds with cells held out" in theirs.verdict
    assert "Single cells were held out" in theirs.warnings[0]


def test_of_equals_the_usual_final_classifier_is_recommended():
    study = run_study(study_cells(*blobs([20, 20], gap=12)), quick("gentle", "lda", "rbf"))
    assert study.verdict.startswith("Use the RBF SVM: it is right for 100.0% of 40 cells")


def test_a_classifier_that_fails_stops_no_other(monkeypatch):
    monkeypatch.setitem(REGISTRY, "lda", Entry("LDA", lambda: DummyClassifier(strategy="constant")))
    cells = study_cells(*twins())
    study = run_study(cells, quick("lda", "linear", analyses=["sizes", "misclassified"], repeats=2))
    assert list(study.scores) == list(set(study.tables["sizes"]["classifier"])) == ["linear"]
    assert study.warnings[-1].startswith("The LDA failed: Constant target value")
    with pytest.raises(CellphenoError, match=r"No classifier could learn from cells \(lda: Const"):
        run_study(cells, quick("lda"))


def test_cancelling_leaves_most_folds_undone(monkeypatch):
    made = []
    monkeypatch.setitem(REGISTRY, "lda", Entry("LDA", lambda: made.append(1) or LinearSVM()))

    def cancel(step, done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_study(study_cells(*twins()), quick("lda", folds=20), workers=1, progress=cancel)
    assert len(made) <= 3


def test_tiny_classes_are_named_and_every_analysis_goes_on():
    cells = study_cells(*blobs([12, 12, 2, 1]))
    study = run_study(cells, quick("linear", "lda", folds=50, analyses=["all"], follow=["linear"]))
    assert study.scores["lda"].folds == 12
    assert study.scores["lda"].scored.sum() == 26
    assert "held out: d. Label more" in study.warnings[0]
    assert not study.failures


def test_a_sample_spares_rare_phenotypes():
    cells = study_cells(*blobs([900, 900, 8]), wells=np.arange(1808) % 4)
    study = run_study(cells, quick("linear", max_cells=200))
    assert np.unique(study.cells.y, return_counts=True)[1].tolist() == [99, 99, 8]
    assert study.warnings == ["A sample of 206 of the 1,808 labelled cells was studied."]
    np.testing.assert_array_equal(cells.X[study.cells.identities.index], study.cells.X)


@pytest.mark.parametrize(("sizes", "found"), [([9, 2], "9 of a, 2 of b"), ([9], "9 of a")])
def test_too_few_labels_are_refused(sizes, found):
    with pytest.raises(CellphenoError, match=f"too few labelled cells .*: {found}. Label"):
        run_study(study_cells(*blobs(sizes)))


def test_a_subset_of_the_murphy_study_reaches_90_percent(real_data):
    with np.load(real_data / "phenotypes" / "murphy-hela-slf7dna.npz") as data:
        cells = study_cells(data["features"], data["labels"])
    study = run_study(cells, quick("sda+rbf", folds=10))
    assert study.scores["sda+rbf"].accuracy >= 0.9
    assert ["giant", "gpp130"] in [sorted(left + right) for left, right in study.merges[:2]]


def test_the_abbas_protocol_runs_all_its_classifiers():
    settings = StudySettings.checked(protocol="abbas", folds=2, analyses=())
    study = run_study(study_cells(*blobs([12] * 3, features=3, gap=8)), settings)
    assert set(study.scores) == set(settings.compared) and len(study.scores) == 6
    assert study.tables["classifiers"]["accuracy"].min() > 0.8
