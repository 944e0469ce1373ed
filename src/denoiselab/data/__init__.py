"""Files or recipes in; training, validation and test arrays with a checksum out."""

from denoiselab.data.dataset import Dataset, DataShape, Split
from denoiselab.data.encoding import Encoding
from denoiselab.data.files import read_features, read_new_rows
from denoiselab.data.interface import checksum, describe, load, prepare
from denoiselab.data.scaling import Scaling

__all__ = [
    "DataShape",
    "Dataset",
    "Encoding",
    "Scaling",
    "Split",
    "checksum",
    "describe",
    "load",
    "prepare",
    "read_features",
    "read_new_rows",
]
