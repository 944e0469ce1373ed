import gzip
import io
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest

from denoiselab import data
from denoiselab.data import table_files
from denoiselab.errors import UserError
from denoiselab.settings.data import parse_data

FRAME = pd.DataFrame(
    {
        "size": np.arange(24) * 1.25 - 7,
        "mass kg": np.arange(24) * 7 % 11,
        "espèce": ["oak", "érable", "NA"] * 8,
    }
)
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")
EUROPEAN = FRAME.to_csv(index=False, sep=";", decimal=",")
HEADER, BODY = CLEAN.split("\n", 1)


def rows(dataset):
    return [(x.tolist(), [dataset.classes[at] for at in y]) for x, y in dataset.splits]


def with_line(number, text):
    lines = CLEAN.split("\n")
    return "\n".join([*lines[: number - 1], text, *lines[number:]])


def test_every_row_arrives_once_with_its_label(read):
    dataset = read(CLEAN)
    low, high = (np.array(dataset.schema["scaling"][end]) for end in ("low", "high"))
    expected = ((FRAME.iloc[:, :2] - low) / (high - low)).clip(0, 1).astype(np.float32)
    found = [(x, label) for xs, labels in rows(dataset) for x, label in zip(xs, labels)]
    assert sorted(found) == sorted(zip(expected.to_numpy().tolist(), FRAME["espèce"]))


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        pytest.param("\ufeff" + CLEAN, {"drop": []}, id="byte-order mark"),
        pytest.param(CLEAN.replace("\n", "\r\n"), {}, id="CRLF"),
        pytest.param(CLEAN.replace("\n", "\r"), {}, id="CR"),
        pytest.param("\n" + CLEAN.replace("oak\n", "oak\n\n,,\n  \n"), {}, id="blank rows"),
        pytest.param(CLEAN.replace(",", " ,\u00a0"), {}, id="padded cells"),
        pytest.param(CLEAN.replace("\n", ",,\n"), {}, id="empty columns"),
        pytest.param(f"Size, MASS  KG , Espèce\n{BODY}", {"label": "espèce"}, id="other case"),
        pytest.param(FRAME.to_csv(index=False, quoting=1), {}, id="all quoted"),
        pytest.param(FRAME.to_csv(), {}, id="index"),
        pytest.param(FRAME.iloc[::-1].reset_index().iloc[::-1].to_csv(index=False), {}, id="named index"),
        pytest.param(FRAME.rename_axis("tree").to_csv(), {}, id="row numbers"),
        pytest.param(
            FRAME.set_axis(pd.Index(np.arange(24) * 5 % 24, name="tree")).to_csv(), {}, id="shuffled numbers"
        ),
        pytest.param(BODY.replace("\n", ",,\n"), {"header": False}, id="no header, and empty columns"),
        pytest.param(
            pd.read_csv(io.StringIO(FRAME.to_csv()), na_filter=False).to_csv(), {}, id="index twice"
        ),
        pytest.param(FRAME.iloc[:, [2, 0, 1]].to_csv(), {"label": "espèce"}, id="label first"),
        pytest.param(FRAME.assign(note='a, "b"\n\nc').to_csv(index=False), {"drop": "note"}, id="notes"),
        pytest.param(gzip.compress(CLEAN.encode(), mtime=0), {"file": "t.CSV.gz"}, id="gzip"),
        pytest.param(CLEAN.replace(",", "\t"), {"file": "t.tsv"}, id="tsv"),
        pytest.param(f"```csv\n{CLEAN}```\n", {}, id="Markdown"),
        pytest.param(EUROPEAN, {}, id="semicolons and decimal commas"),
        pytest.param(FRAME.to_csv(index=False, decimal=","), {}, id="quoted decimal commas"),
        pytest.param(CLEAN.replace(",", "\t"), {}, id="tabs"),
        pytest.param(f"Trees\n\n{EUROPEAN}", {}, id="title"),
        pytest.param(f"Trees,,\n{CLEAN}", {}, id="padded title"),
        pytest.param(f"Trees, by size\n{CLEAN}", {}, id="title with a comma"),
        pytest.param(f"# Bob's\nSource:,survey,\n{CLEAN}", {}, id="notes above"),
        pytest.param(f"{HEADER}\n--,--,--\n{BODY}", {}, id="rule"),
        pytest.param(CLEAN.replace("oak", "OAK.", 1), {}, id="one label in capitals"),
        pytest.param(CLEAN.replace("-7.0", "\u2212\uff17"), {}, id="wide digits"),
        pytest.param(re.sub(r"-([\d.]+)", r"(\1)", CLEAN), {}, id="negatives in brackets"),
        pytest.param(re.sub(r"-([\d,]+)", r"\1-", EUROPEAN), {}, id="minus last"),
        pytest.param(FRAME.assign(size=FRAME["size"].astype(str) + " %").to_csv(), {}, id="percent"),
        pytest.param(FRAME.iloc[:, [2, 0, 1]].rename(columns={"espèce": "Label"}).to_csv(), {}, id="label"),
        pytest.param(FRAME.to_parquet(), {"file": "t.parquet"}, id="parquet"),
        pytest.param(
            FRAME.rename_axis("n").to_parquet(index=True), {"file": "t.parquet"}, id="parquet index"
        ),
        pytest.param(
            FRAME.assign(__index_level_0__=range(24)).to_parquet(),
            {"file": "t.parquet", "label": "espèce"},
            id="parquet index saved again without pandas",
        ),
        pytest.param(FRAME.assign(__index_level_0__=range(24)).to_csv(), {}, id="parquet index in a CSV"),
        pytest.param(gzip.compress(FRAME.to_parquet()), {"file": "t.parquet.gz"}, id="parquet gzip"),
    ],
)
def test_a_table_saved_another_way_gives_the_same_rows(content, settings, read, monkeypatch):
    clean = read(CLEAN, "clean.csv")
    monkeypatch.setattr(table_files, "VALUES_PER_BLOCK", 20)
    assert rows(read(content, **settings)) == rows(clean)


def test_a_title_above_a_workbooks_table_makes_no_difference(read, tmp_path):
    FRAME.to_excel(tmp_path / "t.xlsx", index=False, startrow=2)
    book = openpyxl.load_workbook(tmp_path / "t.xlsx")
    book.active["A1"] = "Trees"
    book.save(tmp_path / "t.xlsx")
    assert rows(read((tmp_path / "t.xlsx").read_bytes(), "t.xlsx")) == rows(read(CLEAN))
    with pytest.raises(UserError, match="Cannot read"):
        read("no workbook", "t.xlsx")


def test_a_workbook_may_have_a_cover_sheet_and_decimal_commas_typed_as_text(read, tmp_path):
    typed = [size if at % 2 else str(size).replace(".", ",") for at, size in enumerate(FRAME["size"])]
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.Series(["in spring"], name="Trees").to_excel(book, sheet_name="About", index=False)
        FRAME.assign(size=typed).to_excel(book, sheet_name="Data", index=False)
    assert rows(read((tmp_path / "t.xlsx").read_bytes(), "t.xlsx")) == rows(read(CLEAN))


@pytest.mark.parametrize("words", [["clay", "sand"], ["x", "y", "z"]])
def test_a_first_row_of_categories_is_not_taken_for_a_header(words, read):
    mixed = FRAME[["size", "espèce"]].assign(soil=words * (24 // len(words)), wet=["yes", "no"] * 12)
    with pytest.raises(UserError, match=r"looks like data.*\n.*data.header=false"):
        read(mixed.to_csv(header=False, index=False))
    assert read(mixed.rename(columns={"wet": "yes"}).to_csv()).schema["label"] == "yes"


@pytest.mark.parametrize(("separator", "marks"), [(",", ",."), (";", ".,"), (";", "\u00a0,"), ("\t", "'.")])
def test_thousands_marks_are_read_where_the_decimal_mark_shows(separator, marks, read):
    large = FRAME.assign(size=FRAME["size"] * 987.5)
    marked = large["size"].map(lambda size: f"{size:,}".translate(str.maketrans(",.", marks)))
    assert rows(read(large.assign(size=marked).to_csv(sep=separator))) == rows(read(large.to_csv()))


@pytest.mark.parametrize(("mark", "decimal"), [(",", "point"), (".", "comma")])
def test_a_mark_that_may_be_either_needs_an_answer(mark, decimal, read):
    large = FRAME.assign(size=np.arange(24) * 111 + 800)
    marked = large.assign(size=large["size"].map(lambda size: f"{size:,}".replace(",", mark))).to_csv(sep=";")
    with pytest.raises(UserError, match=f"data.decimal={decimal}"):
        read(marked)
    assert rows(read(marked, decimal=decimal)) == rows(read(large.to_csv()))


def test_one_message_names_every_cause(read):
    lines = CLEAN.split("\n")
    lines[4], lines[7], lines[9], lines[12] = "about 3,1,oak", "1,inf,oak", "1,2", "1,2,elm"
    with pytest.raises(UserError) as error:
        read("\n".join(lines))
    for cause in ("5, column 'size'", "8, column 'mass kg' is inf", "10 has 2 cells", "13 is the only row"):
        assert f"line {cause}" in str(error.value)


@pytest.mark.parametrize(
    ("content", "settings", "cure"),
    [
        (EUROPEAN, {"separator": "comma"}, {"separator": "semicolon"}),
        (EUROPEAN, {"decimal": "point"}, {"decimal": "comma"}),
        (CLEAN.replace(",", ";"), {"separator": "semicolon", "decimal": "comma"}, {"decimal": "point"}),
        (f"Trees, by size, in spring\n{CLEAN}", {}, {"skip_rows": 1}),
        (BODY, {}, {"header": False}),
        (f"400,410,espèce\n{BODY}", {}, {"header": True}),
        (CLEAN.encode("cp1252"), {}, {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), {}, {"encoding": "utf-16"}),
        (CLEAN, {"skip_rows": 2}, {"skip_rows": 0}),
        (FRAME.iloc[:, [2, 0, 1]].rename(columns={"espèce": "Class"}).to_csv(), {}, {"label": "class"}),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_an_ambiguous_table_is_refused_with_the_setting_that_cures_it(content, settings, cure, read):
    with pytest.raises(UserError, match=f"data.{next(iter(cure))}"):
        read(content, **settings)
    assert rows(read(content, **settings | cure)) == rows(read(CLEAN))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\n\n" + with_line(20, "1,heavy,oak"), "line 22, column 'mass kg': 'heavy' is not a number"),
        (with_line(20, '"3,01",1,oak'), "line 20, column 'size'.*\n.*data.decimal=comma"),
        (with_line(20, "-inf,1,oak"), "line 20, column 'size' is infinite"),
        (with_line(20, "True,1,oak"), "line 20, column 'size': 'True' is not a number"),
        (with_line(2, "1,2,3,oak"), "line 2 has 4 cells, but the table has 3"),
        (with_line(20, "1,2"), "line 20 has 2 cells, but the table has 3"),
        (with_line(20, '1,2,"oak'), "line 20 has a misplaced quote"),
        (CLEAN + "177,120,Total\n", "line 26 is the only row of class 'Total'"),
        (FRAME.assign(espèce="oak").to_csv(), "column 'espèce' has a single class"),
        (FRAME.assign(espèce=FRAME["size"]).to_csv(), "column 'espèce' has 24 .* continuous"),
        (f"size,Size,espèce\n{BODY}", "several columns named 'size'"),
        (f"size,,espèce\n{BODY}", "line 2 has a value in a column without a name"),
        (f"size,mass,Unnamed: 2\n{BODY}", "line 2 has a value in a column without a name"),
        ("a,b\n1,x\n2,x\n3,y\n4,y\n", "too few rows"),
        (HEADER, "has no rows"),
        ("", "has no rows"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_fault_is_named_by_its_line_or_column(content, cause, read, monkeypatch):
    monkeypatch.setattr(table_files, "VALUES_PER_BLOCK", 20)
    with pytest.raises(UserError, match=cause) as error:
        read(content)
    assert len(str(error.value).splitlines()) <= 2


def test_without_a_header_a_gap_in_the_first_row_is_not_taken_for_an_empty_column(read):
    with pytest.raises(UserError, match="line 1 ends in an empty cell"):
        read(f"1,2,\n{BODY}", header=False)


def test_new_rows_may_end_in_a_separator_or_not(read, tmp_path):
    schema = read(BODY.replace("\n", ",\n"), header=False).schema
    found = []
    for line in ("3,5", "3,5,", "3,5,oak", "3,5,oak,"):
        (tmp_path / "new.csv").write_text(line)
        found.append(data.read_features(tmp_path / "new.csv", schema).tolist())
    assert found == found[:1] * 4


def test_the_raw_ocr_letters_are_read(real_data, load):
    path = real_data / "ocr-letters" / "letter.data.gz"
    dataset = load("file", path=path, separator="tab", header=False, label=2)
    assert (sum(dataset.shape[:3]), dataset.shape.classes) == (52_152, 26)


def test_the_columns_that_were_taken_are_named(tmp_path, capsys):
    FRAME.assign(espèce=[1, 2, 3] * 8, rings=[7, 9] * 12).rename_axis("id").to_csv(tmp_path / "t.csv")
    data.prepare(parse_data({"name": "file", "path": tmp_path / "t.csv"}))
    said = capsys.readouterr().out
    assert "the label is column 'rings', with 2 classes" in said
    assert "Left out as row numbers: 'id'" in said


def test_parquet_has_gaps_and_categories_too(read):
    mixed = FRAME.assign(size=pd.array([None, *range(23)], "Int64"), day=pd.date_range("2020", periods=24))
    mixed = mixed.assign(soil=pd.Categorical(["clay", None, "sand", "sand"] * 6), wet=[True, None, False] * 8)
    assert rows(read(mixed.to_parquet(), "t.parquet", label="espèce")) == rows(
        read(mixed.to_csv(), label="espèce")
    )
    with pytest.raises(UserError, match="not a readable Parquet file"):
        read(CLEAN, "t.parquet")


def test_true_and_false_are_one_and_zero_however_they_are_padded(read):
    padded = FRAME.assign(size=["TRUE ", "False "] * 12).to_csv()
    assert rows(read(padded)) == rows(read(FRAME.assign(size=[1, 0] * 12).to_csv()))


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["=1+1", "<b>", "50%_a"], ("50%_a", "<b>", "=1+1")),
        (["10", "2.0", "2", "1.000e+01"], ("2", "10")),
        (["007", "0.5", "-1"], ("-1", "0.5", "007")),
        (["a", "A", " a "], ("A", "a")),
        (["None", "True"], ("None", "True")),
    ],
)
def test_labels_stay_as_written_and_numbers_sort_as_numbers(labels, classes, read):
    assert read(FRAME.assign(espèce=labels * (24 // len(labels))).to_csv()).classes == classes


def test_new_rows_are_matched_by_name_with_or_without_a_label(read, tmp_path):
    (tmp_path / "test.csv").write_text(FRAME[:5].iloc[:, ::-1].to_csv(), "utf-8")
    dataset = read(CLEAN, test_path=tmp_path / "test.csv")
    new = (
        FRAME[:5]
        .assign(note="text")[["mass kg", "note", "size"]]
        .set_axis(["Mass_KG", "NOTE", "SIZE"], axis=1)
    )
    new.to_csv(tmp_path / "new.csv", sep=";", decimal=",")
    found = data.read_features(tmp_path / "new.csv", dataset.schema, separator=";", decimal=",", header=None)
    np.testing.assert_array_equal(found, dataset.test.x)
    np.testing.assert_array_equal(data.read_features(tmp_path / "test.csv", dataset.schema), found)


def test_new_rows_that_lack_a_feature_are_refused(read, tmp_path):
    FRAME[["size", "espèce"]].to_csv(tmp_path / "new.csv")
    with pytest.raises(UserError, match="no column 'mass kg'"):
        data.read_features(tmp_path / "new.csv", read(CLEAN).schema)


def test_without_a_header_new_rows_may_leave_out_a_label_that_came_first(read, tmp_path):
    body = FRAME.iloc[:, [2, 0, 1]].to_csv(header=False, index=False)
    schema = read("Title\n" + body, header=False, label=1, skip_rows=1).schema
    (tmp_path / "all.csv").write_text(body, "utf-8")
    FRAME.iloc[:, :2].to_csv(tmp_path / "bare.csv", header=False, index=False)
    expected = data.Encoding.of(schema).scaling.apply(FRAME.iloc[:, :2].to_numpy())
    for name in ("all.csv", "bare.csv"):
        np.testing.assert_array_equal(data.read_features(tmp_path / name, schema), expected)
