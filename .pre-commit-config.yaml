# Through uv, so that these are the versions in uv.lock, as in CI.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: uv run --group lint ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: uv run --group lint ruff format
        language: system
        types: [python]
      - id: import-layers
        name: import layers
        entry: uv run --group lint --group plugins lint-imports
        language: system
        types: [python]
        pass_filenames: false
