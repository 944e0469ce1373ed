"""Repeats, groups, time order, blank labels and folds."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, load_wine
from sklearn.neighbors import KNeighborsClassifier

from denoiselab import data
from denoiselab.errors import UserError
from denoiselab.settings.data import parse_data


def noise(rows, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(random.normal(size=(rows, 5))).assign(label=random.integers(2, size=rows))


def walks(seed):
    return noise(800, seed).cumsum().assign(label=np.arange(800) // 40 % 2)


def accuracy_of_memory(dataset):
    return KNeighborsClassifier(1).fit(*dataset.train).score(*dataset.test)


def distinct(split):
    return {row.tobytes() for row in split.x}


def test_repeated_rows_never_straddle_a_split_or_a_fold(read):
    repeated = pd.concat([noise(200)] * 3).sample(frac=1, random_state=0)
    text = repeated.assign(name=[f"row {n}" for n in range(600)]).to_csv()
    plain, folded = read(text), read(text, folds=3)
    for dataset in [plain, *(folded.fold(number, 3) for number in range(3))]:
        assert sum(len(distinct(split)) for split in dataset.splits) == 200
        assert sum(dataset.shape[:3]) == 600
    assert accuracy_of_memory(plain) < 0.7


def test_equal_rows_are_no_copies_where_the_columns_allow_few_others(read):
    frame = pd.DataFrame(
        {"sex": ["f", "m"] * 50, "deck": ["up", "up", "low", "low"] * 25, "label": [0, 1] * 50}
    )
    assert read(frame.to_csv()).shape[:3] == (68, 16, 16)


def test_a_groups_rows_stay_in_one_split(read):
    frame = pd.concat([noise(150)] * 4).rename_axis("Patient")
    frame.iloc[:, :5] += noise(600, 1).to_numpy()[:, :5] / 100
    text = frame.rename(lambda number: f"p{number}").to_csv()
    assert accuracy_of_memory(read(text, drop="patient")) > 0.95
    grouped = read(text, group="patient")
    assert accuracy_of_memory(grouped) < 0.7
    assert grouped.shape.features == 5
    np.testing.assert_equal(read(text, group="patient", drop="Patient").splits, grouped.splits)


@pytest.mark.parametrize("seed", range(3))
def test_time_order_is_noticed(seed, tmp_path, capsys):
    walks(seed).to_csv(tmp_path / "t.csv")
    for split, warned in [(None, True), ("random", False), ("ordered", False)]:
        data.prepare(parse_data({"name": "file", "path": tmp_path / "t.csv", "split": split}))
        assert ("data.split=ordered" in capsys.readouterr().out) == warned


@pytest.mark.parametrize(
    "frame",
    [
        load_iris(as_frame=True).frame,
        load_wine(as_frame=True).frame,
        noise(300).sort_values(0),
        noise(100).loc[np.arange(100).repeat(8)],
    ],
)
def test_sorted_or_repeated_rows_are_not_taken_for_time_order(frame, read):
    assert not read(frame.to_csv()).schema["noticed"]["time_order"]


def test_an_ordered_split_validates_and_tests_on_the_last_rows(read):
    labels = np.random.default_rng(0).permutation([0, 1, 2, 3] * 25)
    dataset = read(noise(100).assign(label=labels).to_csv(), split="ordered", test_share=0.2)
    for split, expected in zip(dataset.splits, np.split(labels, [65, 80])):
        assert sorted(split.y) == sorted(expected)
    with pytest.raises(UserError, match="no training row of class '3'"):
        read(noise(100).assign(label=np.sort(labels)).to_csv(), split="ordered")


@pytest.mark.parametrize("blank", ["", "?", "NA"])
def test_rows_without_a_label_are_set_aside(blank, read):
    dataset = read(noise(60).assign(label=[3, 7, blank] * 20).to_csv())
    assert (dataset.classes, sum(dataset.shape[:3]), dataset.unlabelled.shape) == (("3", "7"), 40, (20, 5))


def test_folds_share_the_test_rows_and_validate_on_every_other_row_once(read):
    text = noise(200).to_csv()
    folds = [read(text, folds=5).fold(number, 5) for number in range(5)]
    assert all((fold.test.y == read(text).test.y).all() for fold in folds)
    assert [len(fold.valid.y) for fold in folds] == [34] * 5
    assert len(set.union(*(distinct(fold.valid) for fold in folds), distinct(folds[0].test))) == 200
    for fold in folds:
        learnt, stopping = fold.for_training()
        assert distinct(learnt) | distinct(stopping) == distinct(fold.train)
        assert len(stopping.y) == 17
        assert not distinct(fold.train) & distinct(fold.valid)
