site_name: napari-cellpheno
site_description: Classify cell phenotypes in image-based screens by clicking on cells in napari

nav:
  - Start: index.md
  - tutorial.md
  - Ways to work:
      - napari.md
      - gallery.md
      - commands.md
      - python.md
  - From plate to results:
      - plates.md
      - formats.md
      - imports.md
      - segmentation.md
      - teaching.md
      - features.md
      - spots.md
      - patterns.md
      - exploring.md
      - classifiers.md
      - alignment.md
      - study.md
      - results.md
      - hits.md
      - projects.md
  - Reference:
      - api.md
      - performance.md
  - contributing.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false  # or every page would fetch a script from another site
  navigation_depth: 3

hooks:
  - scripts/api_reference.py

markdown_extensions:
  - admonition
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            filters: ["!^_", "!^model_config$"]
