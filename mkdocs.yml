# scripts/docs builds the site; `scripts/docs serve` shows it as you edit.
site_name: topogan
strict: true
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
hooks: [docs/scripts/site_hooks.py]
exclude_docs: scripts/
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
markdown_extensions:
  - pymdownx.superfences:
      custom_fences:
        - name: mermaid
          class: mermaid
          format: !!python/name:pymdownx.superfences.fence_code_format
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}} # as GitHub's
nav:
  - Tutorial: [index.md, installing.md, tutorial.md]
  - How-to:
      - Design a part: [studio.md, problems.md, notebooks.md, parts.md, objectives.md, solids.md, variety.md, exporting.md]
      - Make data: [data.md, importing.md]
      - Train and evaluate: [training.md, extending.md, own_objective.md, lightning.md, recipes.md, evaluation.md, sharing.md, gpu.md, clusters.md, tables.md]
  - Reference: [refiner.md, model.md, solid_model.md, trial.md, benchmarks.md, formats.md, architecture.md, api.md]
