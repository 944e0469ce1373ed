"""The scikit-learn interface. A fitted estimator holds plain arrays, so it pickles and predicts anywhere."""

import re
import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, ClassVar, Self, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from denoiselab.data import Encoding, Split
from denoiselab.data.columns import useless_columns
from denoiselab.data.labels import doubt_about_minus_one
from denoiselab.data.rows import Rows, from_arrays
from denoiselab.errors import UserError
from denoiselab.estimators.predictor import Predictor
from denoiselab.settings.compose import model_settings
from denoiselab.settings.model import DataSize
from denoiselab.settings.trial import Precision
from denoiselab.training.failures import collapse_message, divergence_message, silent_classes
from denoiselab.training.rare_classes import shares

WATCHED_ROWS = 5000  # of the training rows, at most, choose the epoch when none are held out
Seed = int | np.random.RandomState | None
_FLOATS = [np.float64, np.float32]


class EstimatorBase(BaseEstimator):
    """What it takes to apply a model, whether `fit` made it or it was loaded."""

    predictor_: Predictor
    encoding_: Encoding
    left_out_: dict[str, str]  # a DataFrame's columns that are no features, each with the reason
    _unused: Collection[int] = ()  # their positions, if `fit` saw them. They count among `feature_names_in_`

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "scaling_" in state:  # pickled by version 0.1, which only scaled
            scaling = state.pop("scaling_")
            encoding = Encoding(scaling) if scaling else Encoding.of({"features": state["n_features_in_"]})
            state |= {"encoding_": encoding, "left_out_": {}}
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _training_rows(self, X: ArrayLike) -> Rows:
        rows = _checked_rows(self._validated(X, reset=True))
        self._unused = useless = useless_columns(rows)
        with _as_value_error():
            rows = rows.without(useless)
        self.left_out_ = rows.left_out
        return rows

    def _validated(self, X: ArrayLike, reset: bool) -> Any:
        if isinstance(X, pd.DataFrame):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return validate_data(self, X, reset=reset, dtype=_FLOATS, ensure_all_finite="allow-nan")

    def _encoded(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "predictor_")
        if isinstance(X, pd.DataFrame) or self._unused or self.encoding_.categories:
            # A loaded trial may be given its label and the columns that it dropped.
            X = pd.DataFrame(X).drop(columns=[] if self._unused else list(self.left_out_), errors="ignore")
        table = self._validated(X, reset=False)
        if self._unused:
            table = table.iloc[:, [at for at in range(table.shape[1]) if at not in self._unused]]
        rows = _checked_rows(table, self.encoding_.categories)
        with _as_value_error():
            encoded = self.encoding_.apply(rows)
        # New rows always stray a little beyond the training rows, which is not worth a warning.
        x, scaling = self.encoding_.numbers(rows), self.encoding_.scaling
        if scaling.count_clipped(x, margin=1) or scaling.count_clipped(x, 0.1) > x.size / 10:
            warnings.warn(scaling.describe_clipping(x), stacklevel=3)
        return encoded


class ClassifierBase(ClassifierMixin, EstimatorBase):
    classes_: np.ndarray

    def predict(self, X: ArrayLike) -> np.ndarray:
        x = self._encoded(X)
        return self.classes_[self.predictor_.scores(x).argmax(1)]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """A stack's softmax. Other models' scores are only scaled to sum to 1, and are not calibrated."""
        x = self._encoded(X)
        return shares(self.predictor_.settings, self.predictor_.scores(x))


@dataclass(eq=False, repr=False, kw_only=True)
class TrainableBase(EstimatorBase):
    """`batch_size`, and the parameters of each final class, are settings of the model, as under `model.`."""

    model_name: ClassVar[str]  # in conf/model/

    batch_size: int | str = "auto"
    settings: Mapping[str, Any] | None = None
    image: bool = False
    precision: str = "fp32"
    device: str = "cpu"
    random_state: Seed = None

    def _start_fit(self) -> int:
        """Forget the last fit, so that a failed one leaves no model behind. Returns the seed."""
        self.__dict__.pop("predictor_", None)
        if self.precision not in get_args(Precision):
            raise ValueError(f"precision={self.precision!r} is none of {', '.join(get_args(Precision))}.")
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(self.device)):
            raise ValueError(f"device={self.device!r} is none of auto, cpu, cuda and cuda:N.")
        generator = check_random_state(self.random_state)
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(generator.randint(2**31))

    def _train(
        self, train: Split, valid: Split | None, classes: int, seed: int, unlabelled: np.ndarray
    ) -> Predictor:
        from denoiselab.estimators.fitting import fit  # a process that only predicts needs no Lightning

        of_the_estimator = {field.name for field in fields(NetworkClassifier)} - {"batch_size"}
        given = {key: value for key, value in self.get_params().items() if key not in of_the_estimator}
        if twice := sorted(given.keys() & (self.settings or {}).keys()):
            raise ValueError(f"{twice[0]} is a parameter of {type(self).__name__}: take it out of settings.")
        given |= self.settings or {}
        given = {
            key: value.item() if isinstance(value, np.generic) else value for key, value in given.items()
        }
        size = DataSize(len(train.x), train.x.shape[1], classes, unlabelled=len(unlabelled))
        with _as_value_error():
            settings = model_settings(self.model_name, size, **given)
            predictor, history = fit(
                settings, train, valid, classes, seed, self.precision, str(self.device), unlabelled
            )
        if history.diverged_in or not all(np.isfinite(array).all() for array in predictor.weights.values()):
            message = divergence_message(history.diverged_in or "train", history.curves)
            raise ValueError(f"Training diverged. {message}".replace("model.", ""))
        self.settings_ = settings.effective()
        self.best_epoch_ = history.best_epoch
        self.curves_: dict[str, dict[int, float]] = {}
        for point in history.curves:
            self.curves_.setdefault(point.curve, {})[point.epoch] = point.value
        return predictor

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "predictor_")


@dataclass(eq=False, repr=False, kw_only=True)
class NetworkClassifier(ClassifierBase, TrainableBase):
    validation_fraction: float | None = None
    minus_one: str | None = None  # what the label -1 means: "class" or "unlabelled"

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        seed = self._start_fit()
        rows = self._training_rows(X)
        _, labels = check_X_y(rows.x, y, ensure_all_finite=False, estimator=self)
        if self.minus_one not in (None, "class", "unlabelled"):
            raise ValueError(f"minus_one={self.minus_one!r} is none of None, 'class' and 'unlabelled'.")
        blank = ((labels == -1) | (labels == "-1")) & (self.minus_one == "unlabelled")
        labelled, labels = np.flatnonzero(~blank), labels[~blank]
        check_classification_targets(labels)
        self.classes_, y = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class, and a classifier needs at least two.")
        names = [str(name).removesuffix(".0") for name in self.classes_]
        if not self.minus_one and (doubt := doubt_about_minus_one(names, np.bincount(y))):
            raise ValueError(f"{doubt} Give minus_one='class' or minus_one='unlabelled'.")
        train, valid = self._split(y, seed)
        self.encoding_ = Encoding.fit(rows, np.r_[labelled[train], np.flatnonzero(blank)], self.image)
        everything = self.encoding_.apply(rows)
        x, y = everything[labelled], y.astype(np.int64)
        self.predictor_ = self._train(
            Split(x[train], y[train]), Split(x[valid], y[valid]), len(self.classes_), seed, everything[blank]
        )
        self._warn_of_collapse(x, y)
        return self

    def _split(self, y: np.ndarray, seed: int) -> tuple[np.ndarray | slice, np.ndarray]:
        """The rows to train on, and those that choose the epoch."""
        if self.validation_fraction is None:
            return slice(None), np.random.default_rng(seed).permutation(len(y))[:WATCHED_ROWS]
        if not isinstance(self.validation_fraction, float) or not 0 < self.validation_fraction < 1:
            raise ValueError(f"validation_fraction={self.validation_fraction!r} is not between 0 and 1.")
        train, valid = train_test_split(
            np.arange(len(y)), test_size=self.validation_fraction, stratify=y, random_state=seed
        )
        return train, valid

    def _warn_of_collapse(self, x: np.ndarray, y: np.ndarray) -> None:
        predicted = self.predictor_.scores(x).argmax(1)
        silent = [str(name) for name in self.classes_[silent_classes(predicted, y, len(self.classes_))]]
        if silent or not np.ptp(predicted):
            cause = collapse_message(self.predictor_.settings, not np.ptp(predicted), silent)
            message = f"{type(self).__name__} collapsed. {cause}".replace("model.", "")
            warnings.warn(message, ConvergenceWarning, stacklevel=3)


@dataclass(eq=False, repr=False)
class DGSNClassifier(NetworkClassifier):
    """Zöhrer and Pernkopf's discriminative generative stochastic network.

    Parameters are the model's settings. "auto" suits one to the data's size, and "auto*2" doubles that.
    `settings` takes any other, such as {"lambda_end": 0.1}. docs/python.md describes the rest.
    """

    model_name = "dgsn"

    width: int | str = "auto"
    depth: int = 3
    _: KW_ONLY
    sigma: float | str = "auto"
    visible: str = "auto"
    init_scale: float | str = "auto"
    lr: float | str = "auto"
    epochs: int | str = "auto"


@dataclass(eq=False, repr=False)
class StackClassifier(NetworkClassifier):
    """Greedy modules, pre-trained one by one and fine-tuned under a softmax: SDA, SDAIC or DBN.

    `module` is "da", "daic", "rbm" or the dotted name of your own. The rest is as for `DGSNClassifier`.
    """

    model_name = "stack"

    module: str = "daic"
    width: int | str = "auto"
    depth: int = 2
    _: KW_ONLY
    alpha: float | str = "auto"
    pretrain_lr: float | str = "auto"
    pretrain_epochs: int | str = "auto"
    lr: float | str = "auto"
    epochs: int | str = "auto"


@dataclass(eq=False, repr=False)
class CodeTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, TrainableBase):
    """The codes of `depth` greedy modules, learnt without labels. Parameters are `StackClassifier`'s."""

    model_name = "stack"

    module: str = "daic"
    width: int | str = "auto"
    depth: int = 1
    _: KW_ONLY
    alpha: float | str = "auto"
    pretrain_lr: float | str = "auto"
    pretrain_epochs: int | str = "auto*3"

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        seed = self._start_fit()
        rows = self._training_rows(X)
        self.encoding_ = Encoding.fit(rows, image=self.image)
        x = self.encoding_.apply(rows)
        self.predictor_ = self._train(Split(x, np.zeros(len(x), np.int64)), None, 1, seed, x[:0])
        if np.ptp(x, axis=0).any() and np.ptp(self.predictor_.codes(x[:WATCHED_ROWS]), axis=0).max() < 1e-6:
            message = "CodeTransformer collapsed: every row has the same code. Lower pretrain_lr."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        x = self._encoded(X)
        return self.predictor_.codes(x)

    def inverse_transform(self, X: ArrayLike) -> np.ndarray | pd.DataFrame:
        """The rows that these codes stand for, in the units and categories of the training rows."""
        check_is_fitted(self, "predictor_")
        if self.best_epoch_ is not None:
            raise ValueError("A loaded stack's layers are fine-tuned, and cannot decode. Fit a clone of it.")
        codes = check_array(X, dtype=_FLOATS)
        if codes.shape[1] != self._n_features_out:
            raise ValueError(f"X has {codes.shape[1]} columns, but a code has {self._n_features_out}.")
        table = self.encoding_.invert(self.predictor_.decoded(codes))
        if not hasattr(self, "feature_names_in_"):
            return table.to_numpy()
        return table.set_axis(np.delete(self.feature_names_in_, list(self._unused)), axis=1)

    @property
    def _n_features_out(self) -> int:
        return dict(self.predictor_.settings)["width"]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64" if self.precision == "fp64" else "float32"]
        return tags


def _checked_rows(X: Any, categories: Collection[int] | None = None) -> Rows:
    with _as_value_error():
        rows = from_arrays("X", X, text=categories)
        rows.check()
    return rows


@contextmanager
def _as_value_error() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise ValueError(re.sub(r"model=\w+ has", "There is", str(error)).replace("model.", "")) from None
