"""The terms of a formula, and the errors for an invalid one."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from logreg_pure import InputError
from logreg_pure.formula import evaluate_expression, format_expression, is_expression

from ..tables.helpers import build_dataset, capture_error, list_input_names

DATA = {
    "id": [11, 12, 13, 14, 15, 16],
    "y": [0, 1, 0, 1, 1, 0],
    "x": [1.5, 2, 3, 1, 2, 2],
    "k": [1, 1, 2, 2, 3, 3],
    "g": list("aabbcc"),
}
TOKENS = [*"xkgy.012+-*/:^()~,|`' <=", "log(", "I(", "C(", "Q(", "offset(", "**", "1e3", ">="]


def format_terms(formula, data=DATA, **options):
    terms = build_dataset(data, formula=formula, **options).formula.terms
    return " ".join(":".join(variable.label for variable in term) for term in terms)


@pytest.mark.parametrize(
    ("formula", "options", "expected"),
    [
        ("y ~ g:x + k + x*g", {}, "k x g g:x"),
        ("y ~ (x + k + g)**2 - x:g", {}, "x k g x:k k:g"),
        ("y ~ g/x", {}, "g g:x"),
        ("y ~ 1", {}, ""),
        ("y ~ .", {}, "x k g"),
        ("y ~ . + id", {}, "id x k g"),
        ("y ~ .^2 - k:.", {"drop": ["g"]}, "x"),
        ("y ~ .", {"counts": "x", "cluster": "k"}, "g"),
        ("y ~ . + k", {"cluster": "k"}, "x g k"),
        ("y ~ . + C(k)", {}, "x C(k) g"),
        ("y ~ . - k + C(k):x", {}, "x g x:C(k)"),
        ("y ~ g + C(g):x", {}, "C(g) C(g):x"),
        ("y ~ k + C(k):x", {"categorical": ["k"]}, "C(k) C(k):x"),
        ("y ˜ x∗k − x:k + I(xˆ2) + Q(‘g’)", {}, "x k I(xˆ2) g"),
        ("cbind(y, k) ~ .", {"purpose": "summary"}, "x g"),
        ("cbind(y, k - y) ~ . + log(k)", {"purpose": "summary"}, "x g log(k)"),
        ("factor(y) ~\n  X + I(x^2) + I(x**2)", {}, "x I(x^2)"),
    ],
)
def test_formula_expands_to_terms(formula, options, expected):
    assert format_terms(formula, **options) == expected


@pytest.mark.parametrize(
    ("name", "spelling"),
    [
        (name, name)
        for name in ("Sepal.Length", "年龄", "उम्र", "größe", "1stFloor", ".a", "log", "C")
    ]
    + [("a (b) ~ c", spelling) for spelling in ("`a (b) ~ c`", 'Q("a (b) ~ c")', "'a (b) ~ c'")],
)
def test_column_name_is_recognized(name, spelling):
    data = {"y": DATA["y"], name: DATA["x"]}
    terms = build_dataset(data, formula=f"y~{spelling}+log({spelling})").formula.terms
    assert [term[0].expression for term in terms] == [["column", name], ["log", ["column", name]]]


@pytest.mark.parametrize(("formula", "expected"), [("C ~ x", []), ("C(C) ~ x", ["C"])])
def test_target_named_c_is_a_factor_only_inside_the_call(formula, expected):
    data = {**DATA, "C": DATA["y"]}
    assert build_dataset(data, formula=formula).formula.list_factors() == expected


def test_numbered_columns_must_be_quoted():
    text = "".join(f"{x},{k},{y}\n" for x, k, y in zip(DATA["x"], DATA["k"], DATA["y"]))
    assert format_terms("3 ~ Q('1')*C(`2`)", text) == "1 C(`2`) 1:C(`2`)"
    assert format_terms("3 ~ .", text) == "1 2"
    assert "Q('2')" in str(capture_error(format_terms, "3 ~ 1 + 2", text))


@pytest.mark.parametrize(
    ("term", "text", "expected"),
    [
        ("I(k > 2)", "k > 2", [0, 0, 0, 0, 1, 1]),
        ("I(k>=2)", "k >= 2", [0, 0, 1, 1, 1, 1]),
        ("I(k ≥ 2)", "k >= 2", [0, 0, 1, 1, 1, 1]),
        ("I(k<-1 + x)", "k < ((-1) + x)", [0, 0, 0, 0, 0, 0]),
        ("I(x <= k)", "x <= k", [0, 0, 0, 1, 1, 1]),
        ("I(x == 2 * k)", "x == (2 * k)", [0, 1, 0, 0, 0, 0]),
        ("I(k != 2)", "k != 2", [1, 1, 0, 0, 1, 1]),
        ("I((x - 2) * (x > 2))", "(x - 2) * (x > 2)", [0, 0, 1, 0, 0, 0]),
    ],
)
def test_comparison_is_one_where_it_holds(term, text, expected):
    ((variable,),) = build_dataset(DATA, formula=f"y ~ {term}").formula.terms
    assert evaluate_expression(variable.expression, lambda leaf: DATA[leaf[1]], 6) == expected
    assert format_expression(variable.expression) == text
    assert is_expression(variable.expression, {"x": None, "k": None})


@pytest.mark.parametrize(
    "value",
    [
        [],
        "log",
        [">", ["number", 1]],
        ["number", True],
        ["column", "g"],
        ["level", "g", "z"],
        ["%"],
    ],
)
def test_is_expression_rejects_malformed_values(value):
    assert not is_expression(value, {"g": ["a", "b"]})


@pytest.mark.parametrize(
    ("formula", "character", "advice"),
    [
        ("y ~ poly(x, 2)", 5, "x + I(x^2)"),
        ("y ~ k + bs(x, df=3)", 9, "spline"),
        ("y ~ np.log10(x)", 5, "I(log(x) / log(10))"),
        ("y ~ log(x, 2)", 10, "no base"),
        ("y ~ k + x^2", 9, "write I(x^2)"),
        ("y ~ x + x*x", 11, "write I(x^2)"),
        ("y ~ x + x:x", 11, "write I(x^2)"),
        ("y ~ (x + k)^0.5", 13, "whole number"),
        ("y ~ x + (1|g)", 11, "cluster='g'"),
        ("y/k ~ x", 1, "write cbind(y, k - y)"),
        ("y + k ~ x", 1, "write cbind(y, k)"),
        ("1 - y ~ x", 1, "one column"),
        ("cbind(y) ~ x", 8, "two columns"),
        ("cbind(y, k, x) ~ g", 11, "two columns"),
        ("cbind(y, y) ~ x", 7, "two columns"),
        ("cbind(y, k - x) ~ g", 7, "two columns"),
        ("cbind(y, 20 - y) ~ x", 7, "add a column"),
        ("y ~ cbind(x, k)", 5, "Only the target"),
        ("glm(y ~ x, family=binomial)", 1, "formula alone"),
        ("'y ~ x'", 8, "inside quotes"),
        ("y ~ c(k)", 5, "write C(x)"),
        ("y ~ Ln(x)", 5, "Write log(x)"),
        ("y ~ C(g, Treatment('b'))", 8, "baseline"),
        ("y ~ C(log(x))", 5, "one column"),
        ("y ~ __import__('os').getcwd()", 5, "no function"),
        ("y ~ x > 2", 5, "inside I()"),
        ("y ~ I(1 < x < 2)", 13, "multiply the conditions"),
        ("y ~ I(x > 1 & k > 1)", 13, "multiply the conditions"),
        ("y ~ I(x = 2)", 9, "I(x == 1)"),
        ("y ~ I(x >)", 10, "missing"),
        ("y ~ I(C(k))", 7, "is a term"),
        ("y ~ I(x:k)", 7, "is a term"),
        ("y ~ I(.)", 7, "is a term"),
        ("y ~ log(2)", 5, "uses no column"),
        ("y ~ I(x * 1e999)", 11, "too large"),
        ("y ~ x/10", 7, "I(x / 10)"),
        ("y ~ x:1", 7, "not a term"),
        ("y ~ x * -k", 9, "I(-x)"),
        ("y ~ x - offset(k)", 9, "only be added"),
        ("y ~ x:offset(k)", 7, "only be added"),
        ("y ~ g %in% k", 7, "b/a"),
        ("y ~ x +", 8, "missing at the end"),
        ("y ~", 4, "y ~ 1"),
        ("y ~ (x + k", 11, '")" is missing'),
        ("y ~ x)", 6, "unexpected"),
        ("y ~ x ~ k", 7, "unexpected"),
        ("y ~ x, k", 6, "joined by +"),
        ("y ~ body mass", 10, "Q('dose (mg)')"),
        ("y ~ re-admitted", 5, "Q('re-admitted')"),
        ("y ~ `x", 5, "never closed"),
        ("y ~ Q(x)", 7, "in quotes"),
        ("y ~ d$x", 6, "without data$"),
        ("y ~ g[T.b]", 6, "expected an operator"),
        ("y ~ x + log(z)", 13, 'no column "z"'),
        ("y ~ " + "(" * 99 + "x" + ")" * 99, 36, "nests"),
        ("y ~ " + "-" * 9999 + "x", 36, "nests"),
        ("y ~ I(x" + "+x" * 9999 + ")", 7, "steps deep"),
        ("y ~ " + "*".join(f"I(x+{i})" for i in range(10, 50)), 85, "10 variables"),
        ("y ~ (" + "+".join(f"I(x+{i})" for i in range(200)) + ")^99", 5, "10,000 terms"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_syntax_error_has_a_position_and_advice(formula, character, advice):
    error = capture_error(format_terms, formula, {**DATA, "re-admitted": DATA["x"]})
    assert error.parameter == "formula"
    assert f"character {character}: " in str(error)
    assert advice in str(error)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("x + k", {}),
        ("~ x", {}),
        ("y ~ x" + " " * 100_000, {}),
        (["y ~ x"], {}),
        ("y ~ x", {"target": "y"}),
        ("y ~ x", {"features": ["x"]}),
        ("y ~ offset(x)", {"drop": ["x"]}),
        ("cbind(y, k) ~ x", {}),
        ("cbind(y, k) ~ x", {"purpose": "summary", "trials": "id"}),
    ],
    ids=lambda value: str(value)[:30],
)
def test_invalid_formula_argument_is_rejected(formula, options):
    assert capture_error(format_terms, formula, **options).options


@pytest.mark.parametrize(
    ("formula", "options", "column"),
    [
        ("y ~ x + y", {}, "y"),
        ("cbind(y, k) ~ log(k)", {"purpose": "summary"}, "k"),
        ("cbind(y, k) ~ x", {"purpose": "summary", "weights": "k"}, "k"),
        ("y ~ k + C(k)", {}, "k"),
        ("y ~ log(k) + C(k)", {}, "k"),
        ("y ~ log(k)", {"categorical": ["k"]}, "k"),
        ("y ~ C(k)", {"numeric": ["k"]}, "k"),
        ("y ~ log(g)", {}, "g"),
        ("g ~ offset(x)", {}, "g"),
        ("y ~ C(a)*C(b)", {"data": dict.fromkeys("ab", list(range(101)) * 2)}, "C(a):C(b)"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_invalid_use_of_a_column_is_rejected(formula, options, column):
    assert capture_error(format_terms, formula, **options).column == column


@pytest.mark.parametrize(
    ("formula", "trials"),
    [("cbind(y, k) ~ x", [1, 2, 2, 3, 4, 3]), ("cbind(Y, k - y) ~ x", DATA["k"])],
)
def test_cbind_gives_successes_and_trials(formula, trials):
    dataset = build_dataset(DATA, "summary", formula=formula)
    assert (list(dataset.successes), list(dataset.trials)) == (DATA["y"], trials)


def test_failures_that_are_named_like_trials_get_a_note():
    data = {"x": DATA["x"], "y": DATA["y"], "Total": DATA["k"]}
    (note,) = build_dataset(data, "summary", formula="cbind(y, Total) ~ x").notes
    assert note.endswith("write cbind(y, Total - y)")
    assert not build_dataset(data, "summary", formula="cbind(y, Total - y) ~ x").notes


def test_group_without_failures_is_kept_and_an_empty_one_is_dropped():
    data = {"x": [1, 2, 3, 4], "y": [2, 0, 1, 5], "no": [0, 0, None, 2]}
    dataset = build_dataset(data, "summary", formula="cbind(y, no) ~ x")
    assert (list(dataset.successes), list(dataset.trials)) == ([2, 5], [2, 7])


def test_weights_may_be_a_numeric_or_a_categorical_term():
    dataset = build_dataset(DATA, formula="y ~ offset(log(k))", weights="k")
    assert list(dataset.weights) == list(dataset.values[0]) == DATA["k"]
    dataset = build_dataset(DATA, formula="y ~ C(k)", weights="k")
    assert (list(dataset.weights), dataset.columns[0].levels) == (DATA["k"], [1, 2, 3])


def test_removed_column_is_not_read():
    data = {**DATA, "invalid": ["1.5", "2.5", "3", "4", "5", "#REF!"]}
    assert format_terms("y ~ . - invalid", data) == "x k g"


@given(st.lists(st.sampled_from(TOKENS), max_size=9))
def test_any_text_is_a_formula_or_an_input_error(tokens):
    try:
        dataset = build_dataset(DATA, formula="y ~ " + "".join(tokens))
    except InputError:
        return
    assert list_input_names(dataset) == dataset.formula.list_columns()


def test_comparison_with_text_is_not_read_as_a_column_name():
    data = {"g": ["a", "b"] * 4, "b": [1, 2, 3, 5] * 2}
    error = capture_error(build_dataset, data, formula='y ~ I(g == "b")')
    assert "character 12: a comparison takes only numbers" in str(error)
