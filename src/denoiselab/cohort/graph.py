"""On a GPU a step is too short for Python, so it is captured once and replayed as a graph."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, cuda

from denoiselab.garbage import not_collecting

CAPTURES_ON = "cuda"
WARM_UP = 3  # steps that run as usual first, so that cuBLAS's set-up stays out of the graph


def replayed(
    step: Callable[..., None], inputs: tuple[Tensor, ...], device: torch.device
) -> Callable[..., None]:
    """`step`, for inputs of these shapes. It must do the same work every time, on the same tensors."""
    return _Graph(step, inputs).run if device.type == CAPTURES_ON else step


class _Graph:
    """The warm-up steps are real ones and capturing runs nothing, so there is nothing to undo."""

    def __init__(self, step: Callable[..., None], inputs: tuple[Tensor, ...]) -> None:
        self.step = step
        self.buffers = [torch.empty_like(tensor, memory_format=torch.contiguous_format) for tensor in inputs]
        self.stream = _side_stream(cuda.current_stream())
        self.graph = cuda.CUDAGraph()
        self.steps = 0

    def run(self, *inputs: Tensor) -> None:
        for buffer, tensor in zip(self.buffers, inputs):
            buffer.copy_(tensor)
        self.steps += 1
        if self.steps <= WARM_UP:
            self.stream.wait_stream(cuda.current_stream())
            with cuda.stream(self.stream):
                self.step(*self.buffers)
            cuda.current_stream().wait_stream(self.stream)
            return
        if self.steps == WARM_UP + 1:
            # Only this thread counts: a DataLoader's may pin memory meanwhile, which would abort a capture.
            capturing = cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local")
            with not_collecting(), capturing:  # destroying an earlier graph now would abort the capture
                self.step(*self.buffers)
        self.graph.replay()


@cache
def _side_stream(replays_on: cuda.Stream) -> cuda.Stream:
    """cuBLAS keeps a workspace for each stream that captures. Graphs that run at once cannot share one."""
    return cuda.Stream(replays_on.device)
