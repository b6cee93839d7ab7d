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
  - Start: [index.md, tutorial.md]
  - Designs: [problems.md, parts.md, model.md, variety.md, solids.md, solid_model.md, exporting.md]
  - Data: [data.md, importing.md]
  - Research: [training.md, lightning.md, extending.md, recipes.md, trial.md, evaluation.md, gpu.md, clusters.md, tables.md]
  - Reference: [api.md, architecture.md, formats.md, benchmarks.md]
