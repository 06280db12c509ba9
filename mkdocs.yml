site_name: shapeopt
site_description: CAD shape optimisation in a learned latent space
use_directory_urls: false
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
markdown_extensions:
  - tables
  - pymdownx.snippets: {check_paths: true}
  - pymdownx.superfences
  - toc: {permalink: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., generators, surrogates]
          options:
            show_root_heading: true
            show_source: false
            heading_level: 3
            filters: ["!^_"]
            docstring_options: {warn_missing_types: false}
nav:
  - index.md
  - Tutorials:
      - tutorial.md
      - rooftop.md
      - structure-tutorial.md
      - python.md
  - How-to guides:
      - evaluate.md
      - turbine.md
      - fabrication.md
      - structure.md
      - own-shapes.md
      - own-solver.md
      - problems.md
      - contract-tests.md
      - cluster.md
      - openfoam.md
  - Methods:
      - search.md
      - encoders.md
      - segments.md
      - flow-solver.md
      - architecture.md
  - Measurements:
      - benchmarks.md
      - validation.md
      - rrae-paper.md
      - segments-paper.md
  - Reference:
      - commands.md
      - options.md
      - study-file.md
      - study-keys.md
      - api.md
      - families.md
      - cad.md
      - report.md
      - formats.md
      - glossary.md
