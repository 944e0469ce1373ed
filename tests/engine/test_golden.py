"""Stored trials count as finished while their ids hold, and the engine is in an id only by its revision.

If these losses move, so would users' results: raise ENGINE_REVISION, then put the new values here.
They are the engine's own, as it stood at that revision; test_equations.py shows that they are right.
"""

import pytest
from builders import trial

from denoiselab.data import load
from denoiselab.settings.trial import ENGINE_REVISION
from denoiselab.training.assessment import train_cohort
from denoiselab.training.context import Context

SHORT = "data.train_rows=300 model.width=9 model.batch_size=32 model.epochs=3 precision=fp64 seed=5"
GOLDEN = {
    1: {
        "model=sdaic model.pretrain_epochs=2 model.global_epochs=1 model.l1=0.001": 88.3336512,
        "model=dbn model.pretrain_epochs=2": 54.3067307,
        "model=dgsn model.init_scale=0.1": 0.42435747,
        "model=dgsn-plus model.clip=0.1": 5.16714965,
    }
}


@pytest.mark.parametrize(("overrides", "expected"), GOLDEN[ENGINE_REVISION].items())
def test_the_engine_gives_the_losses_of_its_revision(overrides, expected):
    only = trial(*overrides.split(), *SHORT.split())
    (outcome,) = train_cohort([only], load(only.data), Context("cpu"))
    last = {point.curve: point.value for point in outcome.curves if point.curve.endswith("loss")}
    # Gaussian noise is drawn in fp32, whose last bit differs between processors.
    assert sum(last.values()) == pytest.approx(expected, rel=1e-6)
