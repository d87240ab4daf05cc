"""Small files for the tests. Each image is filled with a value that says which one it is."""

import numpy as np
import PIL.Image
import tifffile


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix.lower() in (".tif", ".tiff"):
        tifffile.imwrite(path, pixels, **options)
    else:
        PIL.Image.fromarray(pixels).save(path, **options)
    return path


def flat(value, dtype=np.uint16):
    return np.full((6, 8), value, dtype)


def write_images(folder, *names):
    """Images whose pixels are 1, 2, 3, ... in the order of their names."""
    for value, name in enumerate(names, 1):
        save(folder / name, flat(value))
    return folder


def write_text(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def contents(plate):
    """The value of each channel, by field."""
    return {
        field.name: [int(image[0, 0]) for image in plate.read_field(field).values()]
        for field in plate.fields
    }


def reasons(plate):
    return {skipped.path: skipped.reason for skipped in plate.skipped}


def field_names(plate):
    return [field.name for field in plate.fields]


def stacks_of(plate):
    """Every z-stack of a plate, by field and channel."""
    return [list(plate.read_field(field, stack=True).values()) for field in plate.fields]
