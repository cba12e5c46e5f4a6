#!/usr/bin/env python3
"""Times portbench's attention cases beside cuDNN, through PyTorch; see docs/performance.md."""

import argparse
import json
import math
import statistics
import subprocess
import sys
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

# As in ops/attention.c: batch, heads, key heads, queries, keys, head size, and if it is causal.
CASES = {
    "attention.f16.prompt": (1, 32, 8, 2048, 2048, 128, True),
    "attention.f16.whisper": (1, 20, 20, 1500, 1500, 64, False),
    "attention.f16.token": (1, 32, 8, 1, 8192, 128, False),
    "attention.f16.go": (64, 6, 6, 361, 361, 32, False),
}
BACKENDS = {"vulkan": "Vulkan", "cuda": "CUDA", "opencl": "OpenCL"}
ROTATED_BYTES = 192 << 20  # as in portbench
CALLS_IN_A_GRAPH = 100
ROUNDS = 11
MOST_ERROR = 2e-3


def attend(operands: list[Tensor], causal: bool) -> Tensor:
    q, k, v = operands
    return scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=True)


def time_cudnn(case: str) -> float:
    """The median seconds of a call, from a graph that rotates through copies of the operands."""
    batch, heads, key_heads, queries, keys, size, causal = CASES[case]
    shapes = [(batch, heads, queries, size), *[(batch, key_heads, keys, size)] * 2]
    count = math.ceil(ROTATED_BYTES / (4 * (math.prod(shapes[0]) + math.prod(shapes[1]))))
    first = [torch.rand(shape, device="cuda").mul(2).sub(1).half() for shape in shapes]
    copies = [[operand.clone() for operand in first] for _ in range(count)]
    graph = torch.cuda.CUDAGraph()
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        attend(first, causal)
        with torch.cuda.graph(graph):
            outputs = [attend(copies[i % count], causal) for i in range(CALLS_IN_A_GRAPH)]
    events = [torch.cuda.Event(enable_timing=True) for _ in range(ROUNDS + 1)]
    for event in events:
        graph.replay()
        event.record()
    torch.cuda.synchronize()
    with sdpa_kernel(SDPBackend.MATH):
        expected = attend([operand.double() for operand in first], causal)
    if not (outputs[-1] - expected).norm() < MOST_ERROR * expected.norm():
        sys.exit(f"cuDNN's result is wrong for {case}")
    milliseconds = statistics.median(map(torch.cuda.Event.elapsed_time, events, events[1:]))
    return float(milliseconds) * 1e-3 / CALLS_IN_A_GRAPH


def time_ours(portbench: Path, device: str) -> dict[tuple[str, str], float]:
    command = [str(portbench), "run", "--json", "--device", device, "--case", "attention.f16.*"]
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return {(r["case"], r["backend"]): r["seconds"] for r in report["results"] if "seconds" in r}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    here = Path(__file__).resolve().parent
    built = here / "portbench" if (here / "portbench").exists() else here.parent / "build/portbench"
    parser.add_argument("--portbench", type=Path, default=built)
    parser.add_argument("--device", default="0", help="for portbench; PyTorch takes its first card")
    options = parser.parse_args()
    if not options.portbench.is_file():
        parser.error(f"{options.portbench} is missing")
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU")
    ours = time_ours(options.portbench.resolve(), options.device)
    peer = {case: time_cudnn(case) for case in CASES}
    backends = [b for b in BACKENDS if all((case, b) in ours for case in CASES)]
    rows = [["Case", *(BACKENDS[b] for b in backends), "Peer"], ["---"] * (len(backends) + 2)]
    for case, seconds in peer.items():
        cells = [f"{seconds / ours[case, b]:.2f}" for b in backends]
        rows.append([f"`{case}`", *cells, f"cuDNN, {seconds * 1e6:.1f} µs"])
    means = [statistics.geometric_mean(peer[c] / ours[c, b] for c in CASES) for b in backends]
    rows.append(["geometric mean", *(f"{mean:.2f}" for mean in means), ""])
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))


if __name__ == "__main__":
    main()
