#!/usr/bin/env python3
"""Compares the L2 error of our f32 GEMM with that of cuBLAS, which it reaches through PyTorch."""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from pytorch_peer import configure
from torch import Tensor

BACKENDS = ("vulkan", "cuda", "opencl")
SIDE = 2048
DEPTHS = (256, 1024, 4096)
DATA: dict[str, Callable[[tuple[int, int]], Tensor]] = {
    "normal": torch.randn,
    "positive": torch.rand,
    "wide": lambda shape: torch.randn(shape) * torch.exp2(60 * torch.rand(shape) - 30),
}


def ours(portbench: str, folder: Path, backend: str) -> tuple[Tensor, str]:
    output = folder / f"{backend}.npy"
    files = [str(folder / "a.npy"), str(folder / "b.npy"), "-o", str(output)]
    command = [portbench, "gemm", *files, "--backend", backend, "--json"]
    told = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return torch.from_numpy(np.load(output)).cuda(), json.loads(told)["variant"]


def compare(portbench: str, data: str, k: int) -> str:
    a, b = DATA[data]((SIDE, k)), DATA[data]((k, SIDE))
    exact = a.cuda().double() @ b.cuda().double()

    def error(found: Tensor) -> str:
        return f"{((found - exact).norm() / exact.norm()).item():.1e}"

    with tempfile.TemporaryDirectory() as name:
        np.save(Path(name, "a.npy"), a.numpy())
        np.save(Path(name, "b.npy"), b.numpy())
        results = [ours(portbench, Path(name), backend) for backend in BACKENDS]
    cells = [error(c) + ("" if ".pairs." in variant else ", plain") for c, variant in results]
    return f"| {data} | {k:,} | {' | '.join(cells)} | {error(a.cuda() @ b.cuda())} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("portbench", help="the program's path")
    portbench = parser.parse_args().portbench
    configure()
    print("| Data | k | Vulkan | CUDA | OpenCL | cuBLAS |\n|---|---|---|---|---|---|")
    with ThreadPoolExecutor(len(DATA) * len(DEPTHS)) as pool:
        lines = [pool.submit(compare, portbench, data, k) for data in DATA for k in DEPTHS]
        print("\n".join(line.result() for line in lines))


if __name__ == "__main__":
    main()
