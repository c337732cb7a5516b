"""Export a model as source code in another language, and the trainer as one file.

Start at exporter.py, which selects the language, and linear_model.py, the form of a model that
every renderer reads. The fixed text of each export is in templates/, which template.py fills in.

    scripts.py      Python and JavaScript
    sql.py          one SELECT for SQLite, PostgreSQL and DuckDB
    c_header.py     C in floating point, and what every C header has
    c_integer.py    C in integers
    bundle.py       the core and board_reader.py, concatenated
"""

lazy from .bundle import bundle_source
lazy from .exporter import (
    LANGUAGE_OPTIONS,
    ExportMismatchError,
    export_source,
    load_model_or_state,
)
