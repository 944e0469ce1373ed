"""Named sets, files or a function in; training, validation and test arrays with a checksum out."""

from denoiselab.data.dataset import Dataset, DataShape, Split
from denoiselab.data.encoding import Encoding
from denoiselab.data.interface import checksum, describe, load, prepare
from denoiselab.data.new_rows import read_features, read_new_rows

__all__ = [
    "DataShape",
    "Dataset",
    "Encoding",
    "Split",
    "checksum",
    "describe",
    "load",
    "prepare",
    "read_features",
    "read_new_rows",
]
