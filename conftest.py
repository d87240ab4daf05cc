"""What holds for the tests and for the examples in docstrings alike."""

import pytest


def pytest_addoption(parser):
    # Declared here, since pyproject.toml may not name them where pytest-xvfb is not installed.
    parser.addini("xvfb_width", "Width of the virtual screen", default="1500")
    parser.addini("xvfb_height", "Height of the virtual screen", default="950")
    parser.addini("xvfb_colordepth", "Colour depth of the virtual screen", default="24")
    parser.addoption(
        "--require-data",
        action="store_true",
        help="Fail, rather than skip, the tests that need public data when it is missing.",
    )


@pytest.fixture(autouse=True)
def private_home(request, tmp_path, monkeypatch):
    """Default projects, and files that an example writes, go to the test's own folder."""
    monkeypatch.setenv("CELLPHENO_HOME", str(tmp_path / "home"))
    if isinstance(request.node, pytest.DoctestItem):
        monkeypatch.chdir(tmp_path)
