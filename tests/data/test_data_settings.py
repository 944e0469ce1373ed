from pathlib import Path

import pytest
import yaml
from pydantic import ValidationError

from denoiselab.errors import UserError
from denoiselab.settings.data import NAMED_SETS, parse_data

CONF = Path(__file__).parents[2] / "conf" / "data"


@pytest.mark.parametrize("name", [*NAMED_SETS, "file"])
def test_each_config_file_says_what_the_defaults_say(name):
    given = {"name": name} | ({"path": "a.csv"} if name == "file" else {})
    listed = yaml.safe_load((CONF / f"{name}.yaml").read_text())
    settings = parse_data(listed | given)
    assert settings == parse_data(given)
    assert set(type(settings).model_fields) - {"fold"} <= set(listed)


@pytest.mark.parametrize(
    "raw",
    [
        {"name": "ocr-letters", "fold": 3, "test_rows": 5},
        {"name": "file", "path": "a.tsv", "separator": "tab", "label": 3, "image_shape": [2, 3]},
        {"_target_": "mine.moons", "noise": 0.1, "function": "sin", "source": "rebuilt"},
    ],
)
def test_settings_come_back_from_json_in_another_folder(raw, tmp_path, monkeypatch):
    settings = parse_data(raw)
    monkeypatch.chdir(tmp_path)
    assert parse_data(settings.model_dump(mode="json")) == settings


def test_a_set_with_one_form_keeps_its_trials_when_a_sweep_asks_for_rebuilt_data():
    assert parse_data({"name": "mnist", "source": "rebuilt"}).effective() == {
        "name": "mnist",
        "source": "original",
    }
    assert parse_data({"name": "mnist-rot", "source": "rebuilt"}).source == "rebuilt"
    assert parse_data({"name": "file", "path": "a.csv", "source": "rebuilt"}).source == "file"


def test_paths_and_unused_shares_do_not_count():
    one = parse_data({"name": "file", "path": "a.csv", "test_path": "b.csv"})
    other = parse_data({"name": "file", "path": "c.csv", "test_path": "d.csv", "test_share": 0.3})
    assert one.effective() == other.effective()


@pytest.mark.parametrize(
    ("raw", "label"),
    [
        ({"name": "mnist-rot"}, "mnist-rot"),
        ({"name": "ocr-letters", "fold": 3}, "ocr-letters/3"),
        ({"name": "file", "path": "in/wine.csv.gz"}, "wine"),
        ({"_target_": "mine.moons"}, "moons"),
    ],
)
def test_tables_show_a_short_label(raw, label):
    assert parse_data(raw).label_in_tables == label


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        ({"name": "mnsit"}, "Unknown data set 'mnsit'"),
        ({"name": "mnist", "fold": 2}, "only ocr-letters has folds"),
        ({"name": "ocr-letters", "fold": 6}, "less than or equal to 5"),
        ({"name": "mnist", "sorce": "rebuilt"}, "sorce"),
        ({"name": "mnist", "train_rows": 0}, "train_rows"),
        ({"name": "file", "path": None}, "data.path"),
        ({"name": "file", "path": "a.csv", "separator": ";;"}, "one ASCII character"),
        ({"name": "file", "path": "a.csv", "encoding": "excel"}, "unknown encoding"),
        ({"name": "file", "path": "a.csv", "test_share": 0.9}, "below 1"),
        ({"name": "mnist", "_target_": "mine.moons"}, "built-in"),
    ],
)
def test_a_mistake_is_named(raw, cause):
    with pytest.raises((UserError, ValidationError), match=cause):
        parse_data(raw)
