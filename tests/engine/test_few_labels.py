"""Rows without labels: which rows they are, and which phases learn from them."""

import numpy as np
import pandas as pd
import pytest
import torch
from builders import trial, trials

from denoiselab import build_model, data
from denoiselab.cohort import NoiseSource
from denoiselab.errors import UserError
from denoiselab.settings.data import parse_data
from denoiselab.training.assessment import train_cohort
from denoiselab.training.context import Context
from denoiselab.training.phases import DGSNPlusTraining, DGSNTraining

DIGITS = ["data=digits", "data.train_rows=200", "precision=fp64", "model.width=8"]
SDA = [*DIGITS, "model=sda", "model.depth=1", "model.pretrain_epochs=1", "model.epochs=1"]


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    columns = {"size": rng.normal(50, 9, rows), "colour": rng.choice(["red", "green"], rows)}
    return pd.DataFrame(columns | {"label": rng.choice(["0", "1", "2"], rows)})


def loaded(folder, frame, **settings):
    frame.to_csv(folder / "few.csv", index=False)
    return data.load(parse_data({"name": "file", "path": folder / "few.csv", **settings}))


def test_a_draw_gives_each_class_its_share_contains_smaller_draws_and_loses_no_row():
    whole = data.load(parse_data({"name": "digits"}))
    few, more, other = (whole.with_few_labels(*draw) for draw in [(10, 0), (100, 0), (100, 1)])
    assert sorted(few.train.y) == list(range(10))
    assert np.abs(np.bincount(more.train.y) - 100 * np.bincount(whole.train.y) / 1097).max() <= 1
    assert np.array_equal(more.train.x[:10], few.train.x)
    assert not np.array_equal(more.train.x, other.train.x)
    label_of = dict(zip(map(bytes, whole.train.x), whole.train.y))
    assert [label_of[bytes(row)] for row in more.train.x] == list(more.train.y)
    assert sorted(map(bytes, [*more.train.x, *more.unlabelled])) == sorted(map(bytes, whole.train.x))


def test_fewer_labels_than_classes_are_refused():
    with pytest.raises(UserError, match="labelled_rows=9 is too few for 10 classes"):
        trial("data=digits", "model=sda", "data.labelled_rows=9")


def test_each_seed_of_an_svm_is_a_draw_of_its_own():
    drawn = trials("data=digits", "model=svm-rbf", "data.labelled_rows=50", "seed=0,1,2")
    assert len({one.id for one in drawn}) == len({one.shape for one in drawn}) == 3


def test_pre_training_takes_all_rows_whatever_the_number_of_labels():
    def stage(*overrides):
        one, context = trial(*SDA, *overrides), Context("cpu")
        train_cohort([one], data.load(one.data), context)
        return one.stages[0], context.load_stage(one.stages[0]).weights["W.weight"]

    (few_id, few), (all_id, everything) = stage("data.labelled_rows=20"), stage("data.labelled_rows=200")
    ignoring_id, ignoring = stage("data.labelled_rows=20", "data.unlabelled=ignore")
    assert few_id == all_id != ignoring_id
    assert np.array_equal(few, everything)
    assert not np.allclose(few, ignoring)


@pytest.mark.parametrize(("name", "kind"), [("dgsn", DGSNTraining), ("dgsn-plus", DGSNPlusTraining)])
def test_a_dgsn_reconstructs_all_rows_and_classifies_only_the_labelled_ones(name, kind):
    network = build_model(name, 5, 3, precision="fp64", width=6)
    training, x, y = kind(network), torch.rand(10, 5, dtype=torch.float64), torch.tensor([2, 1])
    rows, labels = training.training_rows(x[:2], y, x[2:])

    def without_noise(costs, x, y):
        return costs(x[None], y[None], NoiseSource(network.members, x[None]).rehearsal)

    costs = without_noise(training.costs, rows, labels)
    generative, _ = without_noise(network.costs, x, torch.zeros(10, dtype=torch.long))
    _, discriminative = without_noise(network.costs, x[:2], y)
    torch.testing.assert_close(costs["generative_loss"], generative)
    torch.testing.assert_close(costs["discriminative_loss"].mean(), discriminative.mean())


def test_dgsn_plus_takes_only_sure_predictions_for_labels_and_never_overrules_a_label():
    network = build_model("dgsn-plus", 5, 2, width=6, pseudo_label_weight=0.5)
    network.scores = lambda x: torch.tensor([[[0.01, 0.99], [0.05, 0.95], [0.2, 0.8]]])
    training = DGSNPlusTraining(network)
    rows, labels = training.training_rows(torch.rand(1, 5), torch.tensor([0]), torch.rand(2, 5))
    classes, weights = training.targets(rows[None], labels[None])
    assert classes[0, :2].tolist() == [0, 1]
    assert weights[0].tolist() == pytest.approx([3, 0.5, 0])


def test_a_second_file_is_encoded_like_the_first_and_its_content_names_the_data(tmp_path):
    many = table(30, seed=1).assign(size=[-1e3, 1e3] * 15)
    many[["colour", "size"]].to_csv(tmp_path / "many.csv", index=False)
    first = loaded(tmp_path, table(60), unlabelled_path=tmp_path / "many.csv")
    expected = np.c_[[0, 1] * 15, many["colour"] == "green", many["colour"] == "red"]
    tested = set(map(tuple, first.test.x))
    assert first.unlabelled.tolist() == [list(row) for row in expected if tuple(row) not in tested]
    many[:20].to_csv(tmp_path / "many.csv", index=False)
    assert loaded(tmp_path, table(60), unlabelled_path=tmp_path / "many.csv").checksum != first.checksum


def test_copies_of_test_rows_are_not_learnt_from(tmp_path):
    dataset = loaded(tmp_path, table(60), unlabelled_path=tmp_path / "few.csv")
    assert len(dataset.unlabelled) <= 60 - len(dataset.test.y)
    assert not set(map(bytes, dataset.unlabelled)) & set(map(bytes, dataset.test.x))


def test_an_ordered_split_learns_from_no_row_of_the_time_that_it_tests(tmp_path):
    frame = table(100)
    frame.loc[[3, 4, 97, 98, 99], "label"] = ""
    assert len(loaded(tmp_path, frame, split="ordered").unlabelled) == 2


def test_minus_one_means_no_label_only_when_asked(tmp_path):
    frame = table(100)
    frame.loc[60:, "label"] = "-1"
    asked, plain = loaded(tmp_path, frame, minus_one="unlabelled"), loaded(tmp_path, frame, minus_one="class")
    assert (asked.classes, len(plain.unlabelled), len(plain.classes)) == (("0", "1", "2"), 0, 4)
    assert len(asked.unlabelled) == 40
    assert asked.checksum != plain.checksum
