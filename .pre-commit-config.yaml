# The tools are those of the active environment, so that hooks and CI agree on their versions.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix --force-exclude
        language: system
        types_or: [python, pyi]
      - id: ruff-format
        name: ruff format
        entry: ruff format --force-exclude
        language: system
        types_or: [python, pyi]
      - id: import-linter
        name: import-linter
        entry: lint-imports
        language: system
        files: ^(src/|\.importlinter$)
        pass_filenames: false
      - id: mypy
        name: mypy
        entry: mypy --strict src
        language: system
        files: ^src/
        pass_filenames: false
