"""Sets PyTorch up as a peer at its best, in the same way for every network that we time."""

from collections.abc import Callable

import torch
from torch import Tensor

TYPES = {"f32": torch.float32, "f16": torch.float16}

Forward = Callable[[], Tensor]


def configure() -> None:
    """TF32 is off, because our f32 has none."""
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True


def limit_search(precision: str) -> None:
    """In f32, where they differ most, it tries all of cuDNN's algorithms and not only ten."""
    torch.backends.cudnn.benchmark_limit = 0 if precision == "f32" else 10


def compiled(forward: Callable[..., Tensor]) -> Callable[..., Tensor]:
    torch.compiler.reset()
    # It would turn NCHW into NHWC, which is a form of its own here.
    options = {"layout_optimization": False}
    fast: Callable[..., Tensor] = torch.compile(forward, dynamic=False, options=options)
    return fast


def as_graph(forward: Forward) -> Forward:
    """Launched one at a time, its kernels would wait for Python."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = forward()

    def replay() -> Tensor:
        graph.replay()
        return output

    return replay
