"""What the GPU's path needs of a step, checked on any machine."""

import copy
import shutil
from contextlib import nullcontext
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from builders import trials
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from denoiselab.cohort import compiling, graph, matrix, sgd
from denoiselab.data import load
from denoiselab.models.autoencoders import DenoisingAutoencoder
from denoiselab.training.assessment import train_cohort
from denoiselab.training.batches import Block, CohortData, Rows
from denoiselab.training.build import members_of, model_class
from denoiselab.training.context import Context, Phase
from denoiselab.training.phases import Pretraining
from denoiselab.training.steps import Steps

SHORT = ["data.train_rows=50", "data.test_rows=9", "model.width=8", "model.batch_size=20", "model.epochs=6"]
GRIDS = {
    "dgsn": ["model=dgsn", *SHORT, "model.init_scale=0.1", "model.lambda_end=0.01,0.5"],
    "dgsn-plus": ["model=dgsn-plus", *SHORT, "model.clip=0,0.01"],
    "dgsn-plus, masked": ["model=dgsn-plus", *SHORT, "model.corruption=mask"],
    "sdaic": ["model=sdaic", *SHORT, "model.depth=2", "model.pretrain_epochs=6", "model.l1=0,0.001"],
    "held back": [
        "model=sdaic",
        *SHORT,
        "model.depth=1",
        "model.pretrain_epochs=0",
        "model.width=520",
        "model.batch_size=3",
        "model.lr=0.001",
    ],
    "srbm": ["model=stack", *SHORT, "model.depth=1", "model.pretrain_epochs=6", "model.module=srbm"],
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


def train(overrides, device="cpu", ends_with=""):
    cohort = trials(*overrides, "seed=0,1")
    outcomes = train_cohort(cohort, load(cohort[0].data), Context(device))
    return [
        [point.value for point in outcome.curves if point.curve.endswith(ends_with)] for outcome in outcomes
    ]


@pytest.fixture
def recordings(monkeypatch):
    """Makes the CPU capture its steps, and holds each graph."""
    recordings, stream = [], SimpleNamespace(wait_stream=lambda other: None)
    cuda = SimpleNamespace(
        CUDAGraph=lambda: recordings.append(Recording()) or recordings[-1],
        graph=lambda recording, stream, capture_error_mode: {"thread_local": recording}[capture_error_mode],
        stream=nullcontext,
        current_stream=lambda: stream,
    )
    monkeypatch.setattr(graph, "cuda", cuda)
    monkeypatch.setattr(graph, "_side_stream", lambda replays_on: stream)
    monkeypatch.setattr(graph, "CAPTURES_ON", "cpu")
    return recordings


@pytest.fixture
def traced(monkeypatch):
    """Compiles every step as far as needs no compiler, and holds each graph that reaches the backend."""
    graphs, compile_ = [], torch.compile

    def backend(module, inputs):
        graphs.append(inputs)
        return torch._dynamo.lookup_backend("aot_eager")(module, inputs)

    monkeypatch.setenv(compiling.SWITCH, "always")
    monkeypatch.setattr(
        torch, "compile", lambda step, options, **others: compile_(step, backend=backend, **others)
    )
    return graphs


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("grid", GRIDS)
def test_replaying_a_captured_step_equals_running_it(grid, precision, request):
    expected = train([*GRIDS[grid], f"precision={precision}"])
    recordings = request.getfixturevalue("recordings")
    assert train([*GRIDS[grid], f"precision={precision}"]) == expected
    assert len(recordings) >= 2  # whole minibatches, and the short last one
    assert all(recording.calls for recording in recordings)


def test_a_fit_after_an_interrupted_one_trains_the_weights_where_they_lie_now(recordings):
    class Interrupting(pl.Callback):
        def on_train_epoch_end(self, trainer, module):
            raise ZeroDivisionError

    only = trials(*GRIDS["sdaic"], "model.batch_size=5")[0]
    layer = model_class(only.model)(members_of([only.model], [0]), 64)
    module, context = Pretraining(layer), Context("cpu")
    phase = Phase(
        "pretrain1", module, CohortData(layer.members, Rows(torch.rand(1, 50, 64), torch.zeros(50))), []
    )
    with pytest.raises(ZeroDivisionError):
        context.trainer(phase, callbacks=[Interrupting()]).fit(module, datamodule=phase.data)
    for parameter in module.parameters():  # as Lightning does when it moves them off a GPU and back
        parameter.data = parameter.data.clone()
    before = layer.W.weight.detach().clone()
    context.fit(phase)
    assert not torch.equal(layer.W.weight, before)


@pytest.mark.parametrize("grid", GRIDS)
def test_a_whole_step_compiles_once_with_static_shapes_and_gives_the_same_curves(grid, request):
    overrides = [*GRIDS[grid], "precision=bf16", "model.epochs=2"]
    expected = train(overrides)
    graphs = request.getfixturevalue("traced")
    for member, reference in zip(train(overrides), expected, strict=True):
        assert member == pytest.approx(reference, rel=1e-6)
    assert len(graphs) == {"sdaic": 3, "srbm": 2, "held back": 2}.get(
        grid, 1
    )  # each phase's step, and a write
    assert all(isinstance(value, torch.Tensor) for inputs in graphs for value in inputs)


@pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")
@pytest.mark.filterwarnings("error:Training is slower")
@pytest.mark.parametrize("grid", ["dgsn-plus", pytest.param("held back", marks=pytest.mark.slow)])
def test_fused_kernels_agree_with_the_plain_step_to_rounding(grid, device, monkeypatch):
    overrides = [*GRIDS[grid], "precision=bf16", *(["model.walkbacks=3"] if grid == "dgsn-plus" else [])]
    expected = train(overrides, device, ends_with="loss")
    monkeypatch.setenv(compiling.SWITCH, "always")
    found = train(overrides, device, ends_with="loss")
    assert found != expected
    np.testing.assert_allclose(found, expected, rtol=0.02)


def test_without_a_compiler_it_says_so_once_and_trains_all_the_same(monkeypatch, recwarn):
    def fails(*arguments):
        raise RuntimeError("No working C++ compiler found")

    overrides = [*GRIDS["sdaic"], "precision=bf16"]
    expected = train(overrides)
    monkeypatch.setenv(compiling.SWITCH, "always")
    monkeypatch.setattr(torch, "compile", lambda step, **options: fails)
    compiling._warn_once.cache_clear()
    assert train(overrides) == expected
    assert sum("No working C++" in str(warning.message) for warning in recwarn) == 1


@pytest.mark.parametrize("grid", ["dgsn", "srbm"])
def test_a_gpus_products_have_aligned_rows_and_the_same_values(grid, monkeypatch):
    class Watching(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            if operator is torch.ops.aten.bmm.default and args[0].dtype == torch.bfloat16:
                strides.update(max(operand.stride()[1:]) for operand in args if operand.shape[1] > 1)
            return operator(*args, **kwargs or {})

    overrides, strides = [*GRIDS[grid], "precision=bf16", "model.width=13"], set()
    expected = train(overrides, ends_with="loss")
    monkeypatch.setattr(matrix, "PADS_ON", "cpu")
    monkeypatch.setattr(Steps, "step", lambda *given, step=Steps.step: _within(Watching(), step, given))
    np.testing.assert_allclose(train(overrides, ends_with="loss"), expected, rtol=1e-3)
    assert strides == {16, 64}


def _within(mode, function, arguments):
    with mode:
        function(*arguments)


@pytest.mark.parametrize("grid", GRIDS)
def test_a_step_uses_no_tensor_from_another_device(grid):
    class OneDevice(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            tensors = [value for value in tree_leaves((args, kwargs)) if isinstance(value, torch.Tensor)]
            devices.update(tensor.device.type for tensor in tensors if tensor.ndim)
            return operator(*args, **kwargs or {})

    class Meta(Context):
        def fit(self, phase):
            module, (block,) = copy.deepcopy(phase.module), phase.data.blocks(0)
            module.to("meta")
            module.trainer = SimpleNamespace(optimizers=[module.configure_optimizers()])
            module._use_precision(torch.bfloat16)
            source = None if block.rows.source is None else block.rows.source.to("meta")
            rows = Rows(block.rows.x.to("meta"), block.rows.y.to("meta"), source)
            block = Block(rows, block.order.to("meta"), block.batch_size)
            steps = Steps(module, block)
            x, y = rows.take(next(block.chunks(1)))
            sizes = [sum(sizes) for sizes in steps.noise.requests.values()]
            noise = [x.new_empty(2, block.batch_size, size) for size in sizes]
            _within(OneDevice(), steps.step, [x[0], y[0], *noise])
            super().fit(phase)

    devices, cohort = set(), trials(*GRIDS[grid], "precision=bf16", "model.epochs=1", "seed=0,1")
    with (
        mock.patch.object(torch.Tensor, "item", lambda tensor: 0 if tensor.is_meta else tensor.tolist()),
        mock.patch.object(torch.Tensor, "__bool__", lambda tensor: tensor.is_meta or bool(tensor.tolist())),
    ):
        train_cohort(cohort, load(cohort[0].data), Meta("cpu"))
    assert devices == {"meta"}


class MixedPrecision(DenoisingAutoencoder):
    """As a user may write it: the code is fp32, and it counts on all members being there."""

    def encode(self, x):
        return torch.sigmoid(self.W(x.expand(len(self.members), -1, -1)) + self.b)


def test_a_users_module_that_mixes_precisions_and_outlives_a_member_learns_the_same(monkeypatch):
    def losses():
        grid = trials(
            "model=probe",
            "model.width=13",
            "model.batch_size=2",
            "model.pretrain_epochs=2",
            "model.pretrain_lr=0.05,1e38",
        )
        layer = MixedPrecision(members_of([one.model for one in grid], [0, 0]), 11)
        x = torch.rand(1, 24, 11, generator=torch.Generator().manual_seed(0)).bfloat16()
        module = Pretraining(layer, "bf16")
        Context("cpu").fit(Phase("train", module, CohortData(layer.members, Rows(x, torch.zeros(24))), []))
        assert module.ends == [None, "diverged"]
        return [point.value for point in module.curves[0]]

    expected = losses()
    monkeypatch.setattr(sgd, "HOLDS_FROM_SIDE", 1)
    monkeypatch.setattr(sgd, "SIDE_PER_HELD_ROW", 1 / 8)
    monkeypatch.setattr(matrix, "PADS_ON", "cpu")
    assert losses() == pytest.approx(expected, rel=1e-4)
