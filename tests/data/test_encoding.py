"""Categories, gaps and skew, and the way back."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from denoiselab import data
from denoiselab.errors import UserError
from denoiselab.settings.data import parse_data

RANDOM = np.random.default_rng(0)
ROWS = 200
MIXED = pd.DataFrame(
    {
        "CustomerID": RANDOM.permutation(ROWS) * 3,
        "remark": [f"called {n} times" for n in range(ROWS)],
        "age": RANDOM.integers(20, 60, ROWS),
        "income": RANDOM.lognormal(8, 2, ROWS).round(2),
        "town": RANDOM.choice(["Graz", "Linz", "Wien"], ROWS),
        "member": RANDOM.random(ROWS) < 0.5,
        "since": pd.date_range("2020", periods=ROWS),
        "label": ["stays", "leaves"] * (ROWS // 2),
    }
)
FEATURES = ["age", "income", "town", "member"]


def encoded(frame, dataset, tmp_path, warn=None):
    frame.to_csv(tmp_path / "new.csv", index=False)
    return data.read_features(tmp_path / "new.csv", json.loads(json.dumps(dataset.schema)), warn)


def test_the_command_says_what_it_did_with_each_column(tmp_path, capsys):
    MIXED.assign(age=MIXED["age"].mask(MIXED.index % 9 == 0), blank="").to_csv(tmp_path / "t.csv")
    data.prepare(parse_data({"name": "file", "path": tmp_path / "t.csv"}))
    assert capsys.readouterr().out.splitlines() == [
        "t.csv: the label is column 'label', with 2 classes: 'leaves', 'stays'.",
        "  Numbers: 'age'",
        "  Skewed numbers, on a log scale: 'income'",
        "  True or false: 'member'",
        "  Categories: 'town'",
        "  Gaps filled and marked: 'age'",
        "  Left out as row numbers: 'CustomerID'",
        "  Left out as identifiers or free text: 'remark'",
        "  Left out as dates: 'since'",
        "  Left out as empty: 'blank'",
    ]


def test_the_inverse_gives_the_files_own_units_and_categories(read, tmp_path):
    MIXED[:9].to_csv(tmp_path / "other.csv")
    dataset = read(MIXED.to_csv(), valid_path=tmp_path / "other.csv", test_path=tmp_path / "other.csv")
    back = data.Encoding.of(dataset.schema).invert(encoded(MIXED, dataset, tmp_path), FEATURES)
    pd.testing.assert_frame_equal(back, MIXED[FEATURES], check_dtype=False, rtol=1e-4)
    assert [dtype.kind for dtype in back.dtypes] == list("ifOb")
    assert (back["age"] * 1000).tolist() == (MIXED["age"] * 1000).tolist()


@pytest.mark.parametrize("gap", ["", "NA", "?", " n/a ", "#DIV/0!"])
def test_a_gap_gets_the_training_mean_and_a_mark(gap, read, tmp_path):
    frame = pd.DataFrame(
        {"size": [1, 2, 6, gap], "soil": ["clay", gap, "sand", "clay"], "label": list("aabb")}
    )
    frame.assign(size=[100, 3, 3, gap]).to_csv(tmp_path / "other.csv")
    dataset = read(frame.to_csv(), valid_path=tmp_path / "other.csv", test_path=tmp_path / "other.csv")
    expected = [[1, 1, 0, 0, 0], [0.4, 0, 0, 0, 1], [0.4, 0, 1, 0, 0], [0.4, 1, 0, 1, 0]]
    np.testing.assert_allclose(dataset.test.x, expected)
    gaps = data.Encoding.of(dataset.schema).gaps(data.read_new_rows(tmp_path / "other.csv", dataset.schema))
    assert np.argwhere(gaps).tolist() == [[1, 1], [1, 2], [3, 0]]


def test_a_category_that_training_never_saw_is_named_and_is_no_error(read, tmp_path):
    said = []
    new = MIXED[:4].assign(town=["Steyr", " WIEN", "Wien", "7"], age=40, income=3000)
    x = encoded(new, read(MIXED.to_csv()), tmp_path, said.append)
    assert x[:, 3:].tolist() == [[0, 0, 0], [0, 0, 1], [0, 0, 1], [0, 0, 0]]
    assert said == ["In column 'town', the model knows nothing of '7', 'Steyr'."]


def test_categories_come_from_the_training_rows_alone(read, tmp_path):
    MIXED.assign(town="Steyr").to_csv(tmp_path / "test.csv")
    dataset = read(MIXED.to_csv(), test_path=tmp_path / "test.csv")
    assert "Steyr" not in json.dumps(dataset.schema)


def test_many_unlabelled_rows_show_the_ranges_and_categories_but_copies_of_test_rows_do_not(read, tmp_path):
    few = pd.DataFrame({"size": [4.5, 5.5, 6.5, 5], "soil": ["clay", "sand"] * 2, "label": list("aabb")})
    test = few.assign(size=[90, 91, 92, 93], soil="chalk")
    many = pd.DataFrame({"size": np.arange(11.0), "soil": ["CLAY"] * 8 + ["peat"] * 3})
    test.to_csv(tmp_path / "test.csv")
    pd.concat([many, test.drop(columns="label")]).to_csv(tmp_path / "many.csv")
    others = dict.fromkeys(["valid_path", "test_path"], tmp_path / "test.csv")
    dataset = read(few.to_csv(), unlabelled_path=tmp_path / "many.csv", **others)
    expected = [[size / 10, size < 8, size >= 8, 0] for size in range(11)]  # clay, peat, sand
    np.testing.assert_allclose(dataset.unlabelled, expected)


def test_a_row_of_totals_without_a_label_does_not_stretch_the_ranges(read):
    text = MIXED[["age", "income", "label"]].to_csv(index=False)
    assert read(f"{text}8000,5e7,\n").schema["scaling"] == read(text).schema["scaling"]


def test_unlabelled_rows_are_kept_where_the_columns_allow_few_others(read):
    frame = pd.DataFrame({"sex": ["f", "m"] * 60, "deck": ["up", "up", "low"] * 40})
    assert read(frame.assign(label=["a", "b"] * 20 + [""] * 80).to_csv()).shape.unlabelled_rows == 80


def test_arrays_cannot_be_tested_on_where_training_had_categories(read, tmp_path):
    np.savez(tmp_path / "test.npz", X=np.zeros((2, 4)), y=["stays", "leaves"])
    with pytest.raises(UserError, match="has only numbers"):
        read(MIXED.to_csv(), test_path=tmp_path / "test.npz")


def test_codes_stay_categories_when_new_rows_hold_only_numbers(read, tmp_path):
    frame = MIXED[["age", "label"]].assign(doors=["2", "4", "5+", "4"] * 50, zone=[7, 30] * 100)
    dataset = read(frame.to_csv(), categories="zone")
    x = encoded(frame[:2].assign(doors=[4.0, 2.0]), dataset, tmp_path)
    assert x[:, 1:].tolist() == [[0, 1, 0, 0, 1], [1, 0, 0, 1, 0]]


@pytest.mark.parametrize(
    ("cells", "categories"),
    [
        (["AA", "Aa", "aa", "NA", "AA"], ["AA", "Aa", "aa"]),
        (["No", "no", "No", "Yes", "YES."], ["No", "Yes"]),
    ],
)
def test_case_counts_only_in_a_column_of_short_codes(cells, categories, read):
    dataset = read(MIXED.assign(town=cells * 40).to_csv())
    assert list(data.Encoding.of(dataset.schema).categories.values()) == [categories]


def test_a_word_among_new_numbers_is_refused(read, tmp_path):
    with pytest.raises(UserError, match="line 2, column 'age': 'old' is not a number"):
        encoded(MIXED[:1].assign(age="old"), read(MIXED.to_csv()), tmp_path)


def test_heavy_tails_are_learnt_as_on_their_logarithms(read):
    logs = np.random.default_rng(1).normal(0, 3, (1000, 5))
    dataset = read(pd.DataFrame(np.exp(logs)).assign(label=logs @ [1, -1, 1, 2, 0] > 0).to_csv())
    assert LogisticRegression(C=1000).fit(*dataset.train).score(*dataset.test) > 0.95


def test_sparse_columns_are_not_taken_for_skewed(read):
    sparse = RANDOM.random((1000, 4)) * (RANDOM.random((1000, 4)) < 0.05)
    dataset = read(pd.DataFrame(sparse).assign(label=[0, 1] * 500).to_csv())
    assert data.Encoding.of(dataset.schema).only_scales


@pytest.mark.parametrize(("common", "features"), [(0, 1), (12_000, 51)])
def test_a_column_of_very_many_values_takes_little_memory(common, features, read):
    words = [f"w{n}" for n in range(8000)] + ["usual"] * common
    text = (
        pd.DataFrame({"word": words})
        .assign(size=lambda f: f.index * 0.5, label=lambda f: f.index % 2)
        .to_csv()
    )
    tracemalloc.start()
    dataset = read(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert dataset.shape.features == features
    assert peak < 40e6  # a 0 or 1 for each word would take 250 MB or more


CLEAN = pd.DataFrame({"a": np.arange(60) * 7 % 60 / 4, "b": np.arange(60) % 7, "label": [0, 1, 1] * 20})


@pytest.mark.parametrize(
    ("frame", "earlier", "same"),
    [
        (CLEAN, "e4868906c1c2f97112adcd6d2cb3adc8", True),
        (CLEAN.assign(a=2 ** CLEAN["a"].mul(2).round()), "bea477ec0cd19358330c7eb87b791846", False),
        (pd.concat([CLEAN, CLEAN[:5]]), "863a8a14dea7afcc7fdfe8f6f521b08d", False),
        (CLEAN.assign(label=[0] * 56 + [1] * 4), "40c35f06fec51fb5002d28eec06e37eb", False),
    ],
    ids=["clean", "skewed", "repeats", "rare class"],
)
def test_a_files_checksum_is_the_first_releases_only_if_it_is_treated_alike(frame, earlier, same, read):
    assert (read(frame.to_csv(index=False, lineterminator="\n")).checksum == earlier) == same
