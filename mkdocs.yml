site_name: mslight
theme:
  name: material
  font: false # so that the pages load nothing from the network
  features: [navigation.sections, content.code.copy]
use_directory_urls: false
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions: [pymdownx.superfences, tables]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            merge_init_into_class: true
            members_order: source
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
nav:
  - index.md
  - Kinds of data: [swath.md, tma.md, barcode.md, gel.md, tables.md, spectra.md, tissue.md]
  - A study: [reference.md, statistics.md, validation.md, biomarkers.md, library.md, accuracy.md]
  - New patients: [calls.md, serve.md]
  - Research: [python.md, scaling.md, extending.md, api.md]
