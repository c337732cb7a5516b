"""The options that say how a file is read and which role each column has.

`ReadOptions` and `ColumnOptions` hold them as the user gave them. `ColumnSelection` matches the
column options with a table, and rejects those that contradict each other.
"""

lazy from collections.abc import Iterable, Iterator, Mapping, Sequence
lazy from typing import Literal

from ..utils.errors import InputError, MessagePart, Option, build_parameter_error
from ..utils.text import normalize_cell
lazy from ..formula import Formula
lazy from .table import Table

type Markers = str | float | Iterable[str | float]
type MissingOption = Markers | Mapping[str, Markers] | Iterable[MissingOption] | None
type ColumnNames = Sequence[str] | None
type Purpose = Literal["fit", "summary", "reference"]

MAX_FEATURES = 10_000
# The role of the column that each option names. Options with the same role exclude each other.
OPTION_ROLES = {
    "target": "target",
    "weights": "weights",
    "counts": "weights",
    "sampling_weights": "weights",
    "trials": "trials",
    "groups": "groups",
    "cluster": "groups",
}


class ReadOptions:
    """How a file becomes a `Table`. The attributes are the parameters of `read_table`."""

    def __init__(
        self,
        header: bool | None = None,
        delimiter: str | None = None,
        encoding: str = "utf-8",
        decimal: str | None = None,
        skip_lines: int = 0,
        missing: MissingOption = None,
        quotes: bool = True,
        libsvm: bool = False,
    ) -> None:
        self.header = header
        self.delimiter = delimiter
        self.encoding = encoding
        self.decimal = decimal
        self.skip_lines = skip_lines
        self.missing = missing
        self.quotes = quotes
        self.libsvm = libsvm


class ColumnOptions:
    """The roles and types of columns, by name. The attributes are parameters of `fit_table`."""

    def __init__(
        self,
        target: str | None = None,
        formula: str | None = None,
        features: ColumnNames = None,
        drop: ColumnNames = None,
        categorical: ColumnNames = None,
        numeric: ColumnNames = None,
        baseline: Mapping[str, object] | None = None,
        positive: object = None,
        weights: str | None = None,
        counts: str | None = None,
        sampling_weights: str | None = None,
        trials: str | None = None,
        groups: str | None = None,
        cluster: str | None = None,
    ) -> None:
        self.target = target
        self.formula = formula
        self.features = features
        self.drop = drop
        self.categorical = categorical
        self.numeric = numeric
        self.baseline = baseline
        self.positive = positive
        self.weights = weights
        self.counts = counts
        self.sampling_weights = sampling_weights
        self.trials = trials
        self.groups = groups
        self.cluster = cluster


READ_OPTION_NAMES = tuple(vars(ReadOptions()))


def flatten_missing_option(
    missing: object, column_name: str | None = None
) -> Iterator[tuple[str | None, str]]:
    """Yield (column name, marker) for each marker in `missing`. The name None means every column.

    An empty list counts as the empty marker, which turns the default markers off.

    >>> list(flatten_missing_option([-999, {"educ": ["8", "9"]}]))
    [(None, '-999'), ('educ', '8'), ('educ', '9')]
    """
    if isinstance(missing, Mapping):
        for name, markers in missing.items():
            yield from flatten_missing_option(markers, str(name))
    elif isinstance(missing, Iterable) and not isinstance(missing, str):
        for item in list(missing) or [""]:
            yield from flatten_missing_option(item, column_name)
    elif missing is not None:
        yield column_name, normalize_cell(str(missing))


class ColumnSelection:
    """The `options` with each column as its index in `table`.

    Attributes
    ----------
    roles : dict
        The column of the "target", and of any "weights", "trials", "failures" and "groups".
    role_options : dict
        The name of the option that gave each role.
    inputs : list of int
        The candidate input columns, in order. `named` has those that the user listed.
    categorical, numeric : set of int
        The columns whose type is declared. C() in a formula also declares a category.
    quantities : set of int
        The columns on which a formula does arithmetic.
    linear_terms : set of int
        The columns that a formula has both with and without C(), and no option declares.
    baselines : dict
        The reference level of each column that has one.
    """

    def __init__(
        self, table: Table, options: ColumnOptions, purpose: Purpose, fit_intercept: bool
    ) -> None:
        if table.nonzeros is not None:
            options = _convert_libsvm_options(options)
        self.table = table
        self.purpose = purpose
        self.has_intercept = fit_intercept
        self.roles: dict[str, int] = {}
        self.role_options: dict[str, str] = {}
        for option_name, role in OPTION_ROLES.items():
            if (name := getattr(options, option_name)) is not None:
                self._assign_role(role, name, option_name)
        self.categorical = {*self._find_columns(options.categorical)}
        self.numeric = {*self._find_columns(options.numeric)}
        self.categorical |= table.level_orders.keys() - self.numeric
        if not isinstance(baselines := options.baseline or {}, Mapping):
            raise build_parameter_error("baseline", baselines, "a mapping of columns to levels")
        self.baselines = {table.find(name): level for name, level in baselines.items()}
        dropped = {*self._find_columns(options.drop)}
        listed = self._find_columns(options.features)
        self.named = set(listed)
        self.quantities: set[int] = set()
        self.linear_terms: set[int] = set()
        self.formula: Formula | None = None
        if options.formula is not None:
            if options.features is not None:
                raise _build_exclusion_error("formula", "features")
            listed = self._apply_formula(options.formula, dropped)
        elif "target" not in self.roles:
            raise InputError(t"Name the column to predict with {Option('target')}.")
        elif options.features is None:
            listed = [j for j in range(len(table.names)) if j not in self.roles.values()]
        if len(set(listed)) < len(listed):
            raise InputError(t"{Option('features')} names a column twice.", parameter="features")
        self.inputs = [index for index in listed if index not in dropped]
        if len(self.inputs) > MAX_FEATURES:
            raise table.build_error(
                t"there are {len(self.inputs):,} input columns, and the limit is "
                t"{MAX_FEATURES:,}. Choose some with {Option('features')}."
            )
        self._check_conflicts(dropped)

    @property
    def has_grouped_counts(self) -> bool:
        """Whether the target counts successes, and so has no class labels."""
        return "trials" in self.roles or "failures" in self.roles

    def _build_conflict_error(
        self, index: int, first: MessagePart, second: MessagePart
    ) -> InputError:
        """Return the error for a column that has two uses which exclude each other."""
        return self.table.build_error(t"it cannot be in both {first} and {second}.", index)

    def _find_columns(self, names: ColumnNames) -> list[int]:
        names = [names] if isinstance(names, str) else names
        return [] if names is None else list(map(self.table.find, names))

    def _assign_role(self, role: str, name: str, option_name: str) -> None:
        if role in self.roles:
            raise _build_exclusion_error(self.role_options[role], option_name)
        self.roles[role] = self.table.find(name)
        self.role_options[role] = option_name

    def _apply_formula(self, text: str, dropped: set[int]) -> list[int]:
        """Take the target, the counts and the column types from a formula. Return its columns."""
        table = self.table
        formula = Formula(text, table.names, table.find, self.roles.values(), dropped)
        if formula.counts and self.purpose != "summary":
            raise InputError(
                t"cbind() gives grouped counts, which only a summary accepts. To fit them, give "
                t"the successes and the failures a row each, and pass {Option('counts')}.",
                parameter="formula",
            )
        if formula.counts and "trials" in self.roles:
            raise _build_exclusion_error("trials", "formula")
        for role, name in {"target": formula.target, **formula.counts}.items():
            self._assign_role(role, name, "formula")
        self.formula = formula
        self.has_intercept = self.has_intercept and formula.intercept
        self.named = {*self._find_columns(formula.named_columns)}
        self.quantities = {*self._find_columns(formula.list_quantities())}
        self.linear_terms = {*self._find_columns(formula.bare_factors)}
        self.linear_terms -= self.categorical | self.baselines.keys()
        self.categorical.update(self._find_columns(formula.list_factors()))
        return self._find_columns(formula.list_columns())

    def _check_conflicts(self, dropped: set[int]) -> None:
        """Reject a column that has two uses which exclude each other."""
        target = self.roles["target"]
        option_by_index: dict[int, str] = {}
        for role, index in self.roles.items():
            option = Option(self.role_options[role])
            if role == "groups" and index != target:
                continue
            if index in option_by_index:
                raise self._build_conflict_error(index, Option(option_by_index[index]), option)
            if index in dropped:
                raise self._build_conflict_error(index, option, Option("drop"))
            if index in self.inputs and role in ("target", "failures"):
                raise self._build_conflict_error(index, "the target", "the inputs")
            option_by_index[index] = option.name
        label_columns = set() if self.has_grouped_counts else {target}
        categories = self.categorical | self.baselines.keys() | label_columns
        if conflicts := categories & (self.numeric | self.quantities):
            raise self.build_type_conflict_error(min(conflicts))
        if unused := self.baselines.keys() - {*self.inputs, *label_columns}:
            message = t"it is in {Option('baseline')}, but it has no levels in this model."
            raise self.table.build_error(message, min(unused))

    def build_type_conflict_error(self, index: int) -> InputError:
        """Return the error for a column that is used both as numbers and as levels."""
        return self.table.build_error(
            "it is used both as a number and as a category. Choose one, or add a copy of the "
            "column to the file.",
            index,
        )


def _convert_libsvm_options(options: ColumnOptions) -> ColumnOptions:
    """Return `options` for a LIBSVM file, whose only named column is the target, "label"."""
    for name, value in vars(options).items():
        is_label = name in ("target", "categorical") and value in ("label", ["label"])
        if value and not is_label and name != "positive":
            message = t"{Option(name)} does not apply to a LIBSVM file, which has no named columns."
            raise InputError(message, parameter=name)
    return ColumnOptions("label", categorical=options.categorical, positive=options.positive)


def _build_exclusion_error(first_name: str, second_name: str) -> InputError:
    return InputError(
        t"Pass only one of {Option(first_name)} and {Option(second_name)}.", parameter=second_name
    )
