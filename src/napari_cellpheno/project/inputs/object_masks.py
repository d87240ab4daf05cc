"""Another program's masks of objects within cells."""

from collections.abc import Sequence
from pathlib import Path

from napari_cellpheno import plates
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.files import WriteError
from napari_cellpheno.progress import Progress, reported
from napari_cellpheno.project.inputs.masks import folders_of
from napari_cellpheno.project.inputs.notes import ImportNotes
from napari_cellpheno.project.object_kinds import imported_kind, with_method
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.field_files import write_masks
from napari_cellpheno.project.storage.folder import imported_objects_path
from napari_cellpheno.project.storage.records import PlateRecord
from napari_cellpheno.wording import counted


def use_objects(
    catalog: Catalog, name: str, folder: Path, known: Sequence[PlateRecord], progress: Progress
) -> ImportNotes:
    """Take a kind of object from a folder of masks."""
    kind = imported_kind(name)
    if catalog.recipe.stack.whole_stacks:
        raise CellphenoError("Imported masks are flat, and this project keeps its stacks whole.")
    catalog.image_check.check_all(progress)
    sources = {
        plate_id: plates.find_masks(catalog.whole_plate(plate_id), where, of=name)
        for plate_id, where in folders_of(known, folder).items()
    }
    problems, used = [], 0
    fields = [field for plate_id in sources for field in catalog.fields(plate_id)]
    for field in reported(fields, f"Importing masks of {name}", progress):
        # Pending first: its features must not outlive the mask that they were made from.
        catalog.field_table.make_pending(field.id)
        path = imported_objects_path(catalog.folder, field.id, name)
        try:
            if not (found := sources[field.plate_id].get(field.name)):
                raise CellphenoError(f"{folder} has no mask for it. Add one, which may be blank.")
            plate = catalog.source(field.plate_id)
            shape = plate.read(catalog.described(field), plate.channels[0]).shape
            write_masks(path, {name: found[name].read(shape)})
            used += 1
        except WriteError:
            raise
        except CellphenoError as error:
            path.unlink(missing_ok=True)  # or it would keep one from another source
            problems.append(f"{field}: {error}")
    if not used:
        raise CellphenoError(f"No mask of {name} could be used. {' '.join(problems[:1])}")
    recipe = catalog.recipe
    others = [k for k in recipe.subcellular if k.method == "masks" and k.name != name]
    kinds = with_method(recipe.subcellular, "masks", [*others, kind])
    catalog.set_recipe(recipe.changed(subcellular=kinds))
    some = f"{used:,} of {counted(len(fields), 'field')}"
    took = f"Took masks of {name} from {folder.resolve().name}: {some} have them."
    return ImportNotes(took, problems)


def drop_objects(catalog: Catalog, name: str) -> None:
    """Stop measuring an imported kind of object."""
    recipe = catalog.recipe
    imported = [kind.name for kind in recipe.subcellular if kind.method == "masks"]
    if name not in imported:
        remedy = f"It has {', '.join(imported)}." if imported else "It has none."
        raise CellphenoError(f'{catalog.folder} has no imported objects called "{name}". {remedy}')
    kept = tuple(kind for kind in recipe.subcellular if kind.name != name)
    catalog.set_recipe(recipe.changed(subcellular=kept))
