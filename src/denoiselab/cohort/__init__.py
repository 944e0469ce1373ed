"""The member axis: tied products, noise, SGD, compiling and graph capture. It knows no model.

Parameters and activities have a leading axis of members, of length 1 in a tensor that all members share.
"""

from denoiselab.cohort.matrix import Matrix, SymmetricMatrix
from denoiselab.cohort.members import Members, Model, precise
from denoiselab.cohort.noise import Noise, NoiseSource
from denoiselab.cohort.sgd import ClippedSGD, CohortSGD

__all__ = [
    "ClippedSGD",
    "CohortSGD",
    "Matrix",
    "Members",
    "Model",
    "Noise",
    "NoiseSource",
    "SymmetricMatrix",
    "precise",
]
