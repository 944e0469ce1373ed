"""On a GPU a step is too short for Python: its pointwise chains are fused, and it is replayed as a graph.

On a CPU both are off, since compiling costs more there than it gives.
"""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any

import torch
from torch import Tensor, cuda

CAPTURES_ON = "cuda"
WARM_UP = 3  # steps that run as usual first, so that compiling and cuBLAS's set-up stay out of the graph

_fusing = ContextVar("fusing", default=False)


def fused(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a function of tensors, with no `Matrix` in it, to become one kernel in a GPU's training step."""

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return (_compiled(function) if _fusing.get() else function)(*arguments)

    return call


@cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    return torch.compile(function)


@contextmanager
def fusing() -> Iterator[None]:
    token = _fusing.set(True)
    try:
        # One process trains cohorts of many shapes: let them share kernels, and never stop fusing.
        with torch._dynamo.config.patch(recompile_limit=128, force_parameter_static_shapes=False):
            yield
    finally:
        _fusing.reset(token)


class Replayed:
    """Calls `step` on tensors, on a GPU through one graph for each size of minibatch.

    The step must do the same work every time, and take all that changes from tensors.
    """

    def __init__(self, step: Callable[..., None]) -> None:
        self.step = step
        self.graphs: dict[torch.Size, _Graph] = {}

    def __call__(self, *inputs: Tensor) -> None:
        if inputs[0].device.type != CAPTURES_ON:
            self.step(*inputs)
            return
        shape = inputs[0].shape
        if shape not in self.graphs:
            self.graphs[shape] = _Graph(self.step, inputs)
        self.graphs[shape].run(inputs)


class _Graph:
    """The warm-up steps are real ones and capturing runs nothing, so there is nothing to undo."""

    def __init__(self, step: Callable[..., None], inputs: tuple[Tensor, ...]) -> None:
        self.step = step
        self.buffers = [torch.empty_like(tensor, memory_format=torch.contiguous_format) for tensor in inputs]
        self.stream = _side_stream(inputs[0].device)
        self.graph = cuda.CUDAGraph()
        self.steps = 0

    def run(self, inputs: tuple[Tensor, ...]) -> None:
        for buffer, tensor in zip(self.buffers, inputs):
            buffer.copy_(tensor)
        self.steps += 1
        if self.steps <= WARM_UP:
            self.stream.wait_stream(cuda.current_stream())
            with cuda.stream(self.stream), fusing():
                self.step(*self.buffers)
            cuda.current_stream().wait_stream(self.stream)
            return
        if self.steps == WARM_UP + 1:
            with fusing(), _no_collecting(), cuda.graph(self.graph, stream=self.stream):
                self.step(*self.buffers)
        self.graph.replay()


@contextmanager
def _no_collecting() -> Iterator[None]:
    """If the collector destroyed an earlier graph during a capture, CUDA would abort the capture."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@cache
def _side_stream(device: torch.device) -> cuda.Stream:
    """One for the process, since cuBLAS keeps a workspace for every stream that it has seen."""
    return cuda.Stream(device)
