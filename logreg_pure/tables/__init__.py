"""From text to typed columns. Nothing here knows about fitting.

`read_dataset`, in dataset.py, takes these steps to make a `Dataset`:

1. reader.py splits a file into chunks, each a `Table` (table.py). csv_parser.py finds the
   delimiter, the header and the footer, and splits the rows into cells.
2. options.py matches the options with the table's columns.
3. type_inference.py collects each column, and infers its number format or its levels. The result
   is a `NumericColumn` or a `CategoricalColumn` (schema.py).
4. checks.py decides whether a column is used, is left out, or needs a decision from the user.

conversion.py applies a saved model's columns to a later file. cell_patterns.py classifies cells.
"""

lazy from .cell_patterns import (
    is_number,
    parse_number,
)
lazy from .checks import MAX_FEW_LEVELS
lazy from .conversion import convert_columns, convert_labels, read_weights
lazy from .dataset import (
    Dataset,
    build_weight_kind_error,
    classify_weights,
    list_missing_rows,
    read_dataset,
)
lazy from .options import READ_OPTION_NAMES, ColumnOptions, MissingOption, ReadOptions
lazy from .reader import TableReader, read_table
lazy from .schema import (
    DEFAULT_MISSING_MARKERS,
    UNSEEN,
    CategoricalColumn,
    Column,
    Level,
    NumericColumn,
)
lazy from .table import (
    MAX_CELLS,
    AmbiguousColumnError,
    Table,
    combine_errors,
    concatenate_tables,
)
