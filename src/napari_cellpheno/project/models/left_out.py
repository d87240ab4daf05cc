"""The labels that a model does not learn from, counted by cause."""

from collections import Counter

from napari_cellpheno.project.labels.labels import Labels
from napari_cellpheno.project.models.training_set import MOST_FROM_WHOLE_FIELDS, TrainingSet
from napari_cellpheno.wording import counted


def left_out(labels: Labels, examples: TrainingSet) -> list[str]:
    """A sentence for each cause: how many labels it keeps out of `examples`, and the remedy."""
    from napari_cellpheno.classifiers.training_data import MAX_LABELS

    of_labels = _on_unusable_fields(labels)
    of_labels["their images were replaced or are gone. Put those back to use them"] = (
        labels.set_aside()
    )
    for stray in examples.strays:
        of_labels[f"each {stray.reason}. Review them in napari's gallery"] += 1
    of_cells = {
        "they are in the audit, which has to stay independent of training": examples.audited,
        f"whole wells and fields give an even sample of at most {MOST_FROM_WHOLE_FIELDS:,} cells": (
            examples.sampled_out
        ),
        f"a classifier takes a sample of about {MAX_LABELS:,}": len(examples.y) - MAX_LABELS,
    }
    return [
        f"Not learnt from: {counted(count, noun)}, as {cause}."
        for noun, counts in {"label": of_labels, "labelled cell": of_cells}.items()
        for cause, count in counts.items()
        if count > 0
    ]


def _on_unusable_fields(labels: Labels) -> Counter[str]:
    """The labels of fields that give no cells to learn from, by cause."""
    catalog = labels.catalog
    in_use = {field.id: field for field in catalog.labelled_fields()}
    counts: Counter[str] = Counter()
    for field_id, stored in labels.by_field().items():
        given = [label for label in stored if label.phenotype_id]
        field = in_use.get(field_id)
        if field is None:
            counts["their plate was removed. Restore it to use them"] += len(given)
        elif field.state == "failed":
            counts["their fields failed. Check those images, and measure again"] += len(given)
        elif not field.measured:
            counts["their fields are not measured. Segment and measure them"] += len(given)
        elif not field.cells:
            whole = sum(label.place is None for label in given)
            counts["they are on whole fields in which no cell was found"] += whole
    return counts
