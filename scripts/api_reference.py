"""An MkDocs hook that completes the API reference with every name that the packages export."""

import importlib

import napari_cellpheno

PACKAGES = ("plates", "segmentation", "features", "classifiers", "study", "results", "project")


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri != "api.md":
        return markdown
    sections = [markdown, section("napari_cellpheno", napari_cellpheno.__all__)]
    for name in PACKAGES:
        package = importlib.import_module(f"napari_cellpheno.{name}")
        own_names = [each for each in package.__all__ if each not in napari_cellpheno.__all__]
        sections.append(section(package.__name__, own_names))
    return "\n\n".join(sections)


def section(package, names):
    entries = [f"::: {package}.{name}" for name in sorted(names, key=str.lower)]
    return "\n\n".join([f"## `{package}`", *entries])
