"""What the GPU's path needs of a step, checked on any machine."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch
from builders import trials
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from denoiselab.cohort import graph
from denoiselab.data import load
from denoiselab.training.assessment import train_cohort
from denoiselab.training.context import Context

SHORT = ["data.train_rows=50", "data.test_rows=9", "model.width=8", "model.batch_size=20", "model.epochs=6"]
GRIDS = {
    "dgsn": ["model=dgsn", *SHORT, "model.init_scale=0.1", "model.lambda_end=0.01,0.5"],
    "dgsn-plus": ["model=dgsn-plus", *SHORT, "model.clip=0,0.01"],
    "dgsn-plus, masked": ["model=dgsn-plus", *SHORT, "model.corruption=mask"],
    "sdaic": ["model=sdaic", *SHORT, "model.depth=2", "model.pretrain_epochs=6", "model.l1=0,0.001"],
    "srbm": ["model=dbn", *SHORT, "model.depth=1", "model.pretrain_epochs=6", "model.module=srbm"],
}


class Recording(TorchDispatchMode):
    """Behaves as a CUDA graph does. Capturing changes no tensor from outside and may not read a value.
    Replaying runs the same operators on the same memory, with the same Python numbers, and no Python."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        assert operator is not torch.ops.aten._local_scalar_dense.default, "the step waits for the device"
        assert torch.Tag.nondeterministic_seeded not in operator.tags, "the step draws its own noise"
        assert torch.Tag.dynamic_output_shape not in operator.tags, "a shape depends on values"
        mutates = operator._schema.is_mutable
        result = args[0] if mutates else operator(*args, **kwargs or {})
        if not operator.is_view and operator is not torch.ops.aten._unsafe_view.default:
            kept = tree_map_only(torch.Tensor, torch.Tensor.detach, (args, kwargs or {}, result))
            self.calls.append((operator, mutates, *kept))
        return result

    @torch.no_grad()
    def replay(self):
        for operator, mutates, args, kwargs, result in self.calls:
            value = operator(*args, **kwargs)
            if isinstance(result, torch.Tensor) and not mutates:
                result.copy_(value)


def train(overrides):
    cohort = trials(*overrides, "seed=0,1")
    outcomes = train_cohort(cohort, load(cohort[0].data), Context("cpu"))
    return [[point.value for point in outcome.curves] for outcome in outcomes]


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("grid", GRIDS)
def test_replaying_a_captured_step_equals_running_it(grid, precision, monkeypatch):
    expected = train([*GRIDS[grid], f"precision={precision}"])
    recordings, stream = [], SimpleNamespace(wait_stream=lambda other: None)
    cuda = SimpleNamespace(
        CUDAGraph=lambda: recordings.append(Recording()) or recordings[-1],
        graph=lambda recording, stream: recording,
        stream=nullcontext,
        current_stream=lambda: stream,
    )
    monkeypatch.setattr(graph, "cuda", cuda)
    monkeypatch.setattr(graph, "_side_stream", lambda device: stream)
    monkeypatch.setattr(graph, "fusing", nullcontext)
    monkeypatch.setattr(graph, "CAPTURES_ON", "cpu")
    assert train([*GRIDS[grid], f"precision={precision}"]) == expected
    assert len(recordings) >= 2  # whole minibatches, and the short last one
    assert all(recording.calls for recording in recordings)


@pytest.mark.parametrize("grid", ["dgsn", "dgsn-plus, masked", "sdaic"])
def test_the_fused_functions_compile_whole_and_agree_with_themselves(grid, monkeypatch):
    overrides = [*GRIDS[grid], "precision=bf16", "model.epochs=2", "data.train_rows=40"]
    expected = train(overrides)
    compile_, compiled = torch.compile, []

    def whole(function):
        compiled.append(function)
        return compile_(function, fullgraph=True, backend="aot_eager")

    monkeypatch.setattr(torch, "compile", whole)
    monkeypatch.setattr(graph.Replayed, "__call__", graph.fusing()(graph.Replayed.__call__))
    try:
        found = train(overrides)
    finally:
        graph._compiled.cache_clear()
    assert len(compiled) >= 3
    for member, reference in zip(found, expected):
        assert member == pytest.approx(reference, rel=0.02, abs=1e-3)
