"""What an installed copy offers, and that the manual still describes it."""

import re
import shutil
from pathlib import Path

import npe2
import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_napari_finds_every_contribution():
    manifest = npe2.PluginManifest.from_distribution("napari-cellpheno")
    manifest.validate_imports()
    contributed = manifest.contributions
    assert {"Plate", "Phenotypes", "Gallery"} <= {each.display_name for each in contributed.widgets}
    assert contributed.readers[0].accepts_directories
    assert "synthetic" in contributed.sample_data[0].display_name


def test_the_python_page_runs(synthetic, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(synthetic.folder, tmp_path / "demo"))
    page = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert "Mitotic" in set(pd.read_parquet("cells.parquet").Phenotype)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
