name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  lint:
    name: Lint, manual and wheel
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python scripts/bootstrap.py lint
      - run: .venv/bin/mkdocs build --strict
      - run: .venv/bin/python scripts/check_wheel.py

  test:
    name: ${{ matrix.os }}, ${{ matrix.python }}, ${{ matrix.qt }}, ${{ matrix.versions }}
    needs: lint
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
        python: ["3.13"]
        qt: [pyqt6, pyside6]
        versions: [highest]
        include:
          - { os: macos-15-intel, python: "3.12", qt: pyqt6, versions: highest }
          - { os: ubuntu-latest, python: "3.11", qt: pyqt6, versions: lowest-direct }
    env:
      OPENBLAS_NUM_THREADS: "1"
      PYTEST_QT_API: ${{ matrix.qt }}
      QT_API: ${{ matrix.qt }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Set up a display with software OpenGL
        uses: pyvista/setup-headless-display-action@v4
        with:
          qt: true
      - name: Install
        run: |
          python -m pip install uv
          uv pip install --system --resolution ${{ matrix.versions }} --editable ".[test]" "napari[${{ matrix.qt }}]>=0.10"
      - name: Run the demo
        run: cellpheno demo "${{ runner.temp }}/demo" --no-gui
      - name: Run the tests
        run: python -m pytest
