site_name: scheffe
site_description: Density estimation for tables of any size
site_dir: build/site
strict: true
hooks: [docs/hooks.py]
exclude_docs: |
  *.py
  __pycache__/

theme:
  name: material
  # The reader's own fonts, so that a page asks nothing of another host.
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.venv/package]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_overloads: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Overview: README.md
  - Tutorials:
      - tutorials/watch-a-table.md
      - tutorials/estimate-a-tail.md
      - tutorials/find-odd-rows.md
      - gallery.md
  - Estimating:
      - usage.md
      - input.md
      - uncertainty.md
      - ties.md
      - tails.md
      - many-columns.md
      - rows.md
      - methods.md
      - decreasing.md
      - studies.md
  - Watching:
      - profiles.md
      - drift.md
      - jobs.md
      - operations.md
      - deployment.md
  - Reference:
      - api.md
      - store.md
      - glossary.md
      - benchmarks.md
      - architecture.md
      - CHANGELOG.md
      - CONTRIBUTING.md
