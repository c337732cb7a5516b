"""A file gives the cells of its clean form, or an error that names the line and the option."""

import csv
import gzip
import io
import tracemalloc
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from logreg_pure import Table, read_table
from logreg_pure.tables import TableReader, reader, table

from .helpers import build_dataset, capture_error, list_option_names, read_text

CLEAN = "age,port,y\n22.5,S,no\n38,C,yes\n-4,Q,yes\n"


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(reader, "BATCH_CHARACTERS", 1)


def list_lines_for_prediction(text):
    return [line for chunk in TableReader(io.StringIO(text)) for line in chunk.lines]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.rstrip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("22.5", '"22,5"'),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",\n", 1),
        CLEAN.replace("yes\n", "yes,,\n"),
        CLEAN.replace("S", '"S" '),
        CLEAN.replace("-4", "−4").replace("38", "3.8E+01").replace("22.5", "２２．５"),
        "\n \n" + CLEAN.replace("no\n", "no\n\n  \n,,\n") + ",,\n,,\n\n",
        CLEAN.replace("age,port", "AGE , Port"),
        CLEAN.replace("38", "\u200e38\u200b"),
        "Survey 2024\n\n" + CLEAN,
        "Survey,,\n,,\n" + CLEAN,
        "# Exported: 2024-01-05, by me\n# Rows: 3\n" + CLEAN,
        "Person,Trip,\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        '"sep=|"\r\n' + CLEAN.replace(",", "|"),
        CLEAN.replace("y\n", "y\n(years),,\n"),
        CLEAN + "Total,,2\n",
        CLEAN + "\nSource: a survey\n",
        CLEAN + "Total,,2\nSource: a survey,,\n",
        "```csv\n" + CLEAN + "```\n",
        CLEAN.replace(",", "   ").replace("\n", " \n  "),
        CLEAN.replace("\n", ";;;\n"),
        CLEAN.replace("22.5", "$22.5").replace("38", "$38").replace("-4", "-$4"),
        CLEAN.replace("22.5", "22.5 %").replace("38", "38%").replace("-4", "-4%"),
    ],
)
def test_file_variant_reads_as_the_clean_file(text, tmp_path):
    path = tmp_path / "a.csv"
    path.write_bytes(text.encode())
    dataset = build_dataset(path, features=["age", "port"])
    assert list(dataset.values[0]) == [22.5, 38, -4]
    assert [dataset.columns[1].levels[code] for code in dataset.values[1]] == ["S", "C", "Q"]


@pytest.mark.parametrize(
    ("text", "line", "option_names"),
    [
        ("", None, []),
        ("\n,,\n", None, []),
        ("age,y\n", None, []),
        (CLEAN + "1,S\n", 5, []),
        (CLEAN + "1,200,S,no\n", 5, ["delimiter"]),
        (CLEAN + "1,200,S,\n", 5, ["delimiter"]),
        (CLEAN.replace("no", '"no'), 2, ["quotes"]),
        (CLEAN.replace("no", '"no').replace("Q,yes", 'Q,"yes'), 2, ["quotes"]),
        (CLEAN + "1,S," + "x" * 200_000, 5, ["quotes"]),
        (CLEAN.replace("C", "C\0"), 3, ["encoding"]),
        (CLEAN + "1,S,no\n" * 60 + "1,\0,no\n", 65, ["encoding"]),
        ("1,2,3\n4,5,6\n", None, ["header"]),
        ("age:port:y\n1:S:no\n", None, ["delimiter"]),
        ("age,y\n0,1,no\n1,2,yes\n2,5,no\n", 2, ["skip_lines"]),
        ('age,note\n1,"hi\n2,b\n3,size 5"\n4,c\n', 2, ["quotes"]),
        ("% seeds\n@RELATION seeds\n@data\n1,2\n", None, ["skip_lines"]),
        ("+1 1:0.7 3:1\n-1 2:-1e-3 3:1\n", None, ["libsvm"]),
        ("age,age,y\n1,2,no\n", None, []),
        ("Survey,Lyon,May\nage,b,y\n1,2,0\n3,4,1\n5,6,1\n", None, ["skip_lines"]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unreadable_file_reports_the_line_and_the_option(text, line, option_names):
    error = capture_error(lambda: read_text(text).find("age"))
    assert (error.line, list_option_names(error)) == (line, option_names)


def test_layout_options_override_detection():
    assert list(read_text("Survey\n\n" + CLEAN, skip_lines=2).lines) == [4, 5, 6]
    assert read_text("1  2\n3 4\n", header=False, delimiter="space").cells(1) == ["2", "4"]
    assert read_text("1,5;2,5\n3,5;4,5\n", header=False).names == ["1", "2"]
    assert read_text("0.5,1\n1.5,0\n2.5,1\n", header=True).names == ["0.5", "1"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("delimiter", "::"),
        ("decimal", "dot"),
        ("encoding", "klingon"),
        ("encoding", "base64"),
        ("skip_lines", -1),
        ("skip_lines", "1"),
    ],
)
def test_invalid_option_is_rejected(name, value):
    error = capture_error(read_table, __file__, **{name: value})
    assert (error.parameter, error.value) == (name, value)


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-16-le"])
def test_encoding_other_than_utf8_must_be_named(encoding, tmp_path):
    path = tmp_path / "a.csv"
    path.write_bytes("密度,y\n1,是\n".encode(encoding))
    assert "encoding" in list_option_names(capture_error(read_table, path))
    assert read_table(path, encoding=encoding).cells(1) == ["是"]


def test_gzip_file_is_decompressed_and_damage_is_reported(tmp_path):
    path = tmp_path / "a.csv.gz"
    compressed = gzip.compress(CLEAN.encode())
    path.write_bytes(compressed)
    assert read_table(path).cells(1) == ["S", "C", "Q"]
    for damaged in (compressed[:-12], compressed[:10] + b"\xff" * 30, compressed[:-8] + b"\0" * 8):
        path.write_bytes(damaged)
        assert "damaged gzip" in str(capture_error(read_table, path))


def test_workbook_is_named_in_the_error(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w") as workbook:
        workbook.writestr("xl/workbook.xml", "<workbook/>")
    assert "workbook" in str(capture_error(read_table, tmp_path / "a.xlsx"))


@pytest.mark.parametrize(
    ("text", "names", "row_count"),
    [
        ("5.1,3.5,yes\n4,7,no\n6,1,yes\n5,2,no\n7,2,no\n", ["1", "2", "3"], 5),
        ("5.1,3.5,yes\n4,7,no\n6,1,no\n5,2,no\n7,2,no\n", ["1", "2", "3"], 5),
        ("0.5,1\n1.5,0\n2.5,1\n", ["1", "2"], 3),
        (",n/a\n1.5,0\n2.5,1\n", ["1", "2"], 3),
        ("NA,7,1\n1.5,2,0\n2.5,9,1\n", ["1", "2", "3"], 3),
        ("a,x\nb,z\na,z\nb,x\na,z\n", ["1", "2"], 5),
        ("0,1\n0.5,1\n1.5,0\n", ["0", "1"], 2),
        ("2019,2020\n1,2\n3,4\n5,1\n", ["2019", "2020"], 3),
        ("who,10,20\na,11,19\nb,9,22\na,8,20\nb,9,21\n", ["who", "10", "20"], 4),
        ("smoker,y\nsmoker,a\nnever,b\nsmoker,b\nnever,a\n", ["smoker", "y"], 4),
        (",x\n0,1.5\n1,2.5\n", ["1", "x"], 2),
        (",0,1\n0,1.5,1\n1,2.5,0\n", ["Unnamed: 0", "0", "1"], 2),
        ("home town\nNew York\nSan Jose\n", ["home town"], 2),
        # A first row with missing or invalid cells is data, and not a row of units.
        ("a,b,y\nNA,,no\n1,2,no\n3,4,yes\n", ["a", "b", "y"], 3),
        ("id,a\nk1,lots\nk2,2\nk3,4\n", ["id", "a"], 3),
        ("a,b,y\nfew,lots,no\n1,2,no\n3,4,yes\n", ["a", "b", "y"], 3),
        ("id,a,b\nk1,few,lots\nk2,1,2\nk3,3,4\n", ["id", "a", "b"], 3),
        ("a,b\nunknown,#REF!\n1,2\n3,4\n", ["a", "b"], 3),
        ("name,a,b\nann,-,-\nbob,3,4\ncy,5,6\n", ["name", "a", "b"], 3),
        ("name,a,b\nann,refused,refused\nbob,3,4\ncy,5,6\n", ["name", "a", "b"], 3),
        ("name,a,b\n,-,-\nbob,3,4\ncy,5,6\n", ["name", "a", "b"], 2),
        ("id,a,b\n,Response,Response\n1,no,yes\n2,yes,no\n", ["id", "a", "b"], 2),
        ("a,b\nm2,kg/m3\n1,2\n3,4\n", ["a", "b"], 2),
        ("a,b,y\nkg,cm,result\n1,2,no\n3,4,yes\n", ["a", "b", "y"], 2),
    ],
)
def test_header_is_distinguished_from_data(text, names, row_count):
    result = read_text(text)
    assert (result.names, len(result)) == (names, row_count)


def test_stated_missing_marker_is_not_a_unit():
    assert len(read_text("name,a,b\n,-,-\nbob,3,4\ncy,5,6\n", missing=["-"])) == 3


def test_ambiguous_header_cannot_be_matched_by_position():
    text = "900,500,2\n3,4,0\n5,6,1\n7,8,0\n"
    assert list_option_names(capture_error(read_text(text).find, "2")) == ["header", "header"]
    assert read_text(text, header=True).find("2") == 2
    assert read_text(text, header=False).find("2") == 1


@pytest.mark.parametrize(
    "text",
    [
        "1,2\n3,4\n5,6\n",
        "2,1\n30,40\n31,41\n",
        "1\n100\n101\n",
        "0,1\n1,1\n2,0\n",
        "0,1,2\n0,0,2\n3,1,1\n1,1,0\n",
        "-,1\n6.5,1\n7.5,0\n",
    ],
)
def test_first_row_that_contains_a_column_number_is_ambiguous(text):
    assert list_option_names(capture_error(read_text(text).find, "1")) == ["header", "header"]


@pytest.mark.parametrize(("header", "name"), [("1,2,y", "2"), ("0,1,y", "1"), ("a,0,y", "0")])
def test_numbered_columns_beside_a_named_one_are_a_header(header, name):
    assert read_text(f"{header}\n1,2,0\n0,1,1\n1,0,1\n").find(name) == 1


def test_header_of_numbers_has_a_note():
    result = read_text("0,1,2\n0.5,1,7\n1.5,0,9\n")
    assert (result.find("1"), list_option_names(result.notes[0])) == (1, ["header"])


def test_every_skipped_line_has_a_note():
    result = read_text("sep=,\nSurvey\n" + CLEAN.replace("y\n", "y\nyears,,\n") + "Total,,2\n")
    expected = [f"skipped line {line}" for line in (1, 2, 4, 8)]
    assert [note.split(",")[0] for note in result.notes] == expected


@pytest.mark.parametrize("row_count", range(110, 200, 7))
def test_total_row_is_found_at_any_batch_boundary(row_count, small_batches):
    assert len(read_text("name,x\n" + "a,1\n" * row_count + f"Total,{row_count}\n")) == row_count


@pytest.mark.parametrize(("cells", "row_count"), [("7,8", 4), ("1,2", 4), ("17,18", 3), ("7,", 3)])
def test_row_named_total_is_data_if_it_resembles_the_others(cells, row_count):
    assert len(read_text(f"brand,a,b\nShell,3,4\nBP,9,6\nEsso,5,8\nTotal,{cells}")) == row_count


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("brand,price\nShell,1.2\nBP,1.3\nBP,1.25\nTotal,1.9\n", [2, 3, 4, 5]),
        ("a,b\nfew,lots\n1,2\n3,4\n", [2, 3, 4]),
        ("name,a\nBob Ray,1\nCy Lee,2\n\nAnn Poe,\n", [2, 3, 5]),
        ("name,a\nBob Ray,1\nCy Lee,2\n\nSource: a survey\n", [2, 3]),
    ],
)
def test_reading_for_prediction_keeps_every_row_with_data(text, lines):
    assert list_lines_for_prediction(text) == lines


def test_reading_for_prediction_rejects_a_truncated_last_row():
    assert (
        capture_error(list_lines_for_prediction, "name,a\nBob Ray,1\nCy Lee,2\nAnn Poe\n").line == 4
    )


def test_rows_of_empty_cells_are_listed_apart():
    result = read_text("a,b\n1,2\n,\n\n3,4\n,\n")
    assert (result.cells(0), list(result.lines), result.blank_lines) == (["1", "3"], [2, 5], [3, 6])


@pytest.mark.parametrize("delimiter", " \t")
def test_unnamed_row_numbers_from_r_get_a_column(delimiter):
    text = '"a" "y"\n"1" 5 0\n"2" 6 1\n"3" 4 1\n"4" 7 0\n"5" 2 1\n'
    result = read_text(text.replace(" ", delimiter))
    assert result.cells(result.find("a")) == ["5", "6", "4", "7", "2"]
    # With commas, the extra cell could as well come from a decimal comma.
    assert capture_error(read_text, text.replace(" ", ",")).line == 2


@pytest.mark.parametrize("header", ["arm,y", "\ufeffarm,y", '\ufeff"arm","y"', "Arm,Y"])
@pytest.mark.parametrize("repeat_count", [1, 100])
def test_repeated_header_is_rejected(header, repeat_count, small_batches):
    rows = "a,no\nb,yes\n" * repeat_count
    assert capture_error(read_text, f"arm,y\n{rows}{header}\n{rows}").line == 2 + 2 * repeat_count


@pytest.mark.parametrize("separator", [",", ", ", ",  ", "\t", " "])
def test_later_batches_give_the_same_cells_as_the_first(separator, small_batches):
    rows = [[f"{index / 4}", "abc"[index % 3], "0" if index % 7 else "?"] for index in range(400)]
    result = read_text("".join(separator.join(row) + "\n" for row in [["x", "c", "y"], *rows]))
    assert [list(row) for row in zip(*map(result.cells, range(3)))] == rows


@pytest.mark.parametrize("row", ["7,b, 8", "7, b,8", "7,  b, 8", " 7, b, 8"])
@pytest.mark.parametrize("newline", ["\n", "\r"])
def test_irregular_spaces_in_a_later_batch_are_ignored(row, newline, small_batches):
    rows = ["1, a, 2"] * 200
    result = read_text(newline.join(["x, c, y", *rows, row, *rows]))
    assert [result.cells(index)[200] for index in range(3)] == ["7", "b", "8"]


def test_row_may_equal_a_header_of_numbers_or_of_one_word():
    assert read_text("c\na\nc\n").cells(0) == ["a", "c"]
    assert read_text("0,1\n0,1\n").cells(1) == ["1"]


def test_decimal_commas_between_spaces_are_not_delimiters():
    assert read_text("1,5 2,5 0\n3,5 4,5 1\n2,5 1,5 1\n").cells(1) == ["2,5", "4,5", "1,5"]
    assert read_text("1, 5, 0\n3, 4, 1\n2, 1, 1\n").cells(1) == ["5", "4", "1"]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_line_numbers_continue_across_chunks(newline, small_batches):
    text = 'x;z\n0,5;"two\nlines"\n' + "1,234;a\n\n" * 200 + "1;b\n" * 300
    text = text.replace("\n", newline)
    assert len(list(TableReader(io.StringIO(text, newline="")))) > 3
    assert list(read_text(text).lines) == [2, *range(4, 404, 2), *range(404, 704)]
    assert read_text(text).cells(1)[-300:] == ["b"] * 300


@given(
    st.lists(st.lists(st.text('a1,;"\r\n 瓜', max_size=5), min_size=2, max_size=2), min_size=1),
    st.sampled_from(",;\t"),
)
def test_cells_written_by_csv_are_read_back_in_any_batch(rows, delimiter):
    rows = rows * 30
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_ALL)
    writer.writerows([["id", "a", "b"], *(["x", *row] for row in rows)])
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(reader, "BATCH_CHARACTERS", 1)
        result = read_text(text.getvalue(), delimiter=delimiter, header=True)
    assert [list(row) for row in zip(result.cells(1), result.cells(2))] == rows


def test_table_over_the_cell_limit_is_rejected_before_its_end(monkeypatch):
    monkeypatch.setattr(table, "MAX_CELLS", 30_000)
    source = io.StringIO("a,b\n" + "1,2\n" * 100_000)
    assert "30,000 cells" in str(capture_error(read_table, source))
    assert source.read()


def test_line_over_the_limit_is_rejected_before_its_end(monkeypatch):
    monkeypatch.setattr(reader, "MAX_LINE_CHARACTERS", 1_000)
    source = io.StringIO("a,b\n" + "1," * 100_000)
    assert "1,000 characters" in str(capture_error(read_table, source))
    assert source.tell() < 2_000


@pytest.mark.slow
def test_trailing_blank_rows_take_constant_memory():
    source = io.StringIO(CLEAN + ",,\n" * 150_000)
    tracemalloc.start()
    row_count = sum(map(len, TableReader(source)))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert row_count == 3
    assert peak_bytes < 15_000_000


def test_table_from_columns_formats_values_as_cells():
    result = Table.from_columns({"x": [0.1, None, 1e300], "y": {0: "a", 1: "b", 2: "a"}})
    assert (result.cells(0), result.cells(1)) == (["0.1", "", "1e+300"], ["a", "b", "a"])


@pytest.mark.parametrize(
    "columns",
    [
        {"x": [1], "y": [1, 2]},
        {"x": 1.5},
        {"x": {1, 2}},
        {"x": ["a\0b"]},
        {"x": {"ann": 1, "bob": 2}, "y": {"bob": 0, "ann": 1}},
        {},
    ],
)
def test_table_from_columns_rejects_invalid_columns(columns):
    capture_error(Table.from_columns, columns)


@pytest.mark.outside
def test_named_columns_of_other_libraries_are_matched_by_name():
    numpy = pytest.importorskip("numpy")
    pyarrow = pytest.importorskip("pyarrow")
    structured = numpy.array([(0, 1.5), (1, 2.5)], dtype=[("y", int), ("x", float)])
    for data in structured, pyarrow.table({"y": [0, 1], "x": [1.5, 2.5]}):
        dataset = build_dataset(data)
        assert (list(dataset.values[0]), list(dataset.y)) == ([1.5, 2.5], [0, 1])


@pytest.mark.outside
def test_missing_values_of_pandas_are_empty_cells():
    pandas = pytest.importorskip("pandas")
    result = Table.from_columns({"x": [1, pandas.NA, pandas.NaT]})
    assert result.cells(0) == ["1", "", ""]


@pytest.mark.outside
def test_series_with_different_indexes_are_rejected():
    pandas = pytest.importorskip("pandas")
    x = pandas.Series([1.5, 2.5])
    assert "indexes" in str(
        capture_error(build_dataset, {"x": x, "y": pandas.Series([0, 1])[::-1]})
    )
