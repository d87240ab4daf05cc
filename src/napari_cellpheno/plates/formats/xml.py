"""XML from instruments: any encoding, any namespace, no entities."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

from lxml import etree

from napari_cellpheno.errors import CellphenoError

Element: TypeAlias = etree._Element


def elements(source: Path | bytes, *names: str) -> Iterator[Element]:
    """Stream the elements with these names. Each is emptied when the next is asked for."""
    label = source.name if isinstance(source, Path) else "Its description"
    tags = [f"{{*}}{name}" for name in names]
    try:
        with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as stream:
            found = etree.iterparse(
                stream, tag=tags, resolve_entities=False, no_network=True, remove_blank_text=True
            )
            for count, (_, element) in enumerate(found):
                if count == 0 and element.getroottree().docinfo.doctype:
                    raise CellphenoError(
                        f"{label} declares XML entities, which are never expanded. "
                        "Use the file as the instrument wrote it."
                    )
                yield element
                element.clear()
    except (etree.XMLSyntaxError, OSError) as error:
        raise CellphenoError(f"{label} is not readable XML ({error}). Export it again.") from None


def text_of(element: Element, name: str) -> str:
    """The text of the first child with this name, or ""."""
    child = next(element.iterchildren(f"{{*}}{name}"), None)
    return "" if child is None else (child.text or "").strip()


def attributes(element: Element) -> dict[str, str]:
    """Attributes by their names without a namespace."""
    return {str(key).rpartition("}")[2]: str(value) for key, value in element.items()}


def document(text: bytes) -> Element:
    """The root of a whole document. One that is not well formed raises `XMLSyntaxError`."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True, huge_tree=True)
    root = etree.fromstring(text, parser)
    if root.getroottree().docinfo.doctype:
        raise CellphenoError("its description declares XML entities, which are never expanded")
    return root
