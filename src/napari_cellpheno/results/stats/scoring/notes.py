"""What was done to a screen and what limits its hits, in words."""

from typing import NamedTuple

import pandas as pd

from napari_cellpheno.results.stats.metadata import PLATE, WELL
from napari_cellpheno.results.stats.scoring.table import as_text
from napari_cellpheno.wording import first_few

_LISTED = 6
_ENOUGH_CONTROLS = 4
_VISIBLE_POSITION_EFFECT = 0.4


class Method(NamedTuple):
    """A published method: what it is used for, its name, and where it is described."""

    purpose: str
    name: str
    reference: str


METHODS = (
    Method(
        "Position effects",
        "Mixed model of rows, columns, edges and smooth trends, fitted robustly",
        "MacKay (1992). Bayesian interpolation. Neural Comput 4, 415-447.",
    ),
    Method(
        "Samples as the reference",
        "Plate-wise normalisation to the samples",
        "Malo, Hanley, Cerquozzi, Pelletier and Nadon (2006). Statistical practice in "
        "high-throughput screening data analysis. Nat Biotechnol 24, 167-175.",
    ),
    Method(
        "P",
        "t-test with variances moderated across plates",
        "Smyth (2004). Linear models and empirical Bayes methods for assessing differential "
        "expression in microarray experiments. Stat Appl Genet Mol Biol 3, article 3.",
    ),
    Method(
        "Scatter of inactive wells",
        "Empirical null",
        "Efron (2004). Large-scale simultaneous hypothesis testing: the choice of a null "
        "hypothesis. J Am Stat Assoc 99, 96-104.",
    ),
    Method(
        "Q",
        "Benjamini-Hochberg false discovery rate",
        "Benjamini and Hochberg (1995). Controlling the false discovery rate. J R Stat Soc B 57, "
        "289-300.",
    ),
    Method(
        "Genes",
        "Partial conjunction test of two reagents",
        "Benjamini and Heller (2008). Screening for partial conjunction hypotheses. Biometrics "
        "64, 1215-1222.",
    ),
    Method(
        "RobustZ",
        "Robust z-score",
        "Birmingham et al. (2009). Statistical methods for analysis of high-throughput RNA "
        "interference screens. Nat Methods 6, 569-575.",
    ),
    Method(
        "BScore",
        "B-score",
        "Brideau, Gunter, Pikounis and Liaw (2003). Improved statistical methods for hit "
        "selection in high-throughput screening. J Biomol Screen 8, 634-647.",
    ),
    Method(
        "SSMD",
        "Strictly standardised mean difference",
        "Zhang (2011). Illustration of SSMD, z score, SSMD*, z* score, and t statistic for hit "
        "selection in RNAi high-throughput screens. J Biomol Screen 16, 775-785.",
    ),
    Method(
        "ZPrime",
        "Z′ factor",
        "Zhang, Chung and Oldenburg (1999). A simple statistical parameter for use in evaluation "
        "and validation of high throughput screening assays. J Biomol Screen 4, 67-73.",
    ),
)


def screen_notes(
    table: pd.DataFrame, wells: pd.DataFrame, plates: pd.DataFrame, conditions: tuple[str, ...]
) -> list[str]:
    """Sentences on each decision that changed the hits, with the remedy where there is one."""
    notes = []
    for reason, failed in plates[plates["Failure"] != ""].groupby("Failure"):
        for left_out, some in failed.groupby("LeftOut"):
            verdict = "Left out" if left_out else "Kept as you asked, although it looks failed"
            notes.append(f"{verdict}: {_names(some[PLATE])}, because {reason}.")
    kept = plates[~plates["LeftOut"]]
    by_controls = kept["Reference"] == "negative controls"
    most_respond = wells["most_respond"].groupby(wells["stratum"]).any()[kept.index]
    has_samples = (wells["role"] == "sample").groupby(wells["stratum"]).any()[kept.index]
    placed = wells["row"].notna().groupby(wells["stratum"]).all()[kept.index]
    about_plates = {
        "No hits can be called on {}: that takes two negative control wells with enough cells, or "
        "eight different samples, in each condition. Mark the controls, or name them in the plate "
        "map.": (kept["Reference"] == "") & has_samples,
        "No false discovery rate is claimed for the hits without a Q on {}: the layout cannot tell "
        "position from treatment, so a drift or a faulty column would pass for hits. Scatter the "
        "controls and replicates over the plate to rule that out.": kept["Confounded"],
        "Position effects could not be looked for on {}. Name each well by its row and column, "
        "such as B02.": has_samples & ~placed & (kept["Reference"] == "samples"),
        "Many samples on {} differ from the negative controls, so the controls are the "
        "reference.": most_respond,
        "The samples are the reference on {}, which takes most of them to be inactive.": (
            kept["Reference"] == "samples"
        ),
        "With no negative controls, the lowest doses are the reference on {}.": (
            kept["Reference"] == "lowest doses"
        ),
        "Position effects were removed from {}. Active samples that fill a row, a column or a "
        "patch would be removed with them: compare the plate before and after.": (
            kept["PositionEffect"] > _VISIBLE_POSITION_EFFECT
        ),
        f"{{}}: with fewer than {_ENOUGH_CONTROLS} negative control wells, even large effects may "
        "not be hits. The exported z-scores still rank the wells.": (
            by_controls & (kept["NegativeWells"] < _ENOUGH_CONTROLS)
        ),
    }
    notes += [
        sentence.format(_names(kept[PLATE][chosen]))
        for sentence, chosen in about_plates.items()
        if chosen.any()
    ]
    if conditions:
        names = " and ".join(name.removeprefix("Metadata_") for name in conditions)
        notes.append(f"Wells are compared only with wells of the same {names}.")
    if wells["biased"].any():
        notes.append(
            f"Most treatments in {_names(as_text(table[WELL])[wells['biased']])} read alike on "
            "their plates, and unlike the other wells. That was removed as a position effect. If "
            "they are related, name their gene or target in the plate map."
        )
    controls = (wells["role"] == "negative") & (wells["reference"] == "negative controls")
    if len(outliers := table[controls & wells["reliable"] & ~wells["used"]]):
        places = as_text(outliers[WELL])
        if table[PLATE].nunique() > 1:
            places = as_text(outliers[PLATE]) + " " + places
        notes.append(f"Unlike the other negative controls, and left out: {_names(places)}.")
    return notes


def _names(names: "pd.Series[str]") -> str:
    return first_few(list(names.unique()), _LISTED)
