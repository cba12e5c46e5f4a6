#!/usr/bin/env python3
"""Times katago_net beside PyTorch, or beside KataGo's own backend; see docs/katago.md."""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from katago_files import GLOBAL_FEATURES, PUBLISHED, SPATIAL_FEATURES, Design, Layer, Network
from pytorch_peer import TYPES, as_graph, compiled, configure, limit_search
from torch import Tensor
from torch.nn import functional

SIDE = 19
SIZE_FACTOR = (SIDE - 14) / 10
LAYOUTS = {"NHWC": torch.channels_last, "NCHW": torch.contiguous_format}
DESIGNS = {**PUBLISHED, "trial": Design([["gpool", "ordinary"]], channels=32)}
# These three are as in katago_net.
LIMITS = {"f32": 1e-3, "f16": 3e-2}
WARM_UP_SECONDS, TIMED_SECONDS = 0.3, 0.7

Report = dict[str, Any]


# ---- The network in PyTorch. Like katago_net, it has no mask when all boards are full. ----


def conv(x: Tensor, weights: Tensor) -> Tensor:
    return functional.conv2d(x, weights, padding=weights.shape[-1] // 2)


def norm(x: Tensor, layer: Layer) -> Tensor:
    return functional.mish(x * layer["scale"][:, None, None] + layer["bias"][:, None, None])


def linear(x: Tensor, layer: Layer) -> Tensor:
    y = torch.addmm(layer["bias"], x, layer["weights"])
    return functional.mish(y) if layer["activation"] == "MISH" else y


def pool(x: Tensor, with_maximum: bool) -> Tensor:
    mean = x.mean((2, 3))
    last = x.amax((2, 3)) if with_maximum else mean * (SIZE_FACTOR**2 - 0.1)
    return torch.cat([mean, mean * SIZE_FACTOR, last], 1)


def mixing(x: Tensor, layer: Layer) -> tuple[Tensor, Tensor]:
    both, channels = conv(x, layer["both"]), len(layer["conv"])
    pooled = pool(norm(both[:, channels:], layer["pool_norm"]), with_maximum=True)
    bias = (pooled @ layer["mix"])[:, :, None, None]
    return norm(both[:, :channels] + bias, layer["middle_norm"]), pooled


def run_blocks(stream: Tensor, blocks: list[Layer]) -> Tensor:
    for block in blocks:
        x = norm(stream, block["norm"])
        if block["kind"] == "gpool":
            x = mixing(x, block)[0]
        else:
            x = run_blocks(conv(x, block["conv"]), block.get("blocks", []))
            x = norm(x, block["middle_norm"])
        stream = stream + conv(x, block["last"])
    return stream


def forward(n: Layer, spatial: Tensor, features: Tensor) -> Tensor:
    """A row for each position, which starts with the first policy's moves."""
    x = conv(spatial, n["spatial"]) + (features @ n["global"])[:, :, None, None]
    x = norm(run_blocks(x, n["blocks"]), n["tip"])
    policy, pooled = mixing(x, n["policy"])
    value = norm(conv(x, n["value_conv"]), n["value_norm"])
    hidden = linear(pool(value, with_maximum=False), n["value_hidden"])
    outputs = [conv(policy, n["moves"]), linear(pooled, n["pass"][0]) @ n["pass_last"]]
    outputs += [linear(hidden, n["outcome"]), linear(hidden, n["score"])]
    outputs += [conv(value, n["ownership"])]
    return torch.cat([output.flatten(1) for output in outputs], 1).float()


def in_pytorch(item: Any, convert: Callable[[Tensor], Tensor]) -> Any:
    if isinstance(item, list):
        return [in_pytorch(each, convert) for each in item]
    if isinstance(item, dict):
        if "pool_conv" in item:
            item = {**item, "both": np.concatenate([item["conv"], item["pool_conv"]], -1)}
        return {key: in_pytorch(value, convert) for key, value in item.items()}
    if not isinstance(item, np.ndarray):
        return item
    tensor = torch.from_numpy(item)
    return convert(tensor.permute(3, 2, 0, 1) if tensor.ndim == 4 else tensor)


def median_seconds(run: Callable[[], object], seconds: float) -> float:
    times: list[float] = []
    while sum(times) < seconds:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def time_pytorch(
    network: Network,
    given: list[Tensor],
    expected: Tensor,
    precision: str,
    layout: str,
    device: str,
) -> float:
    """Evaluations a second, from pinned memory and back."""

    def convert(x: Tensor) -> Tensor:
        x = x.to(device, non_blocking=True).to(TYPES[precision])
        return x.contiguous(memory_format=LAYOUTS[layout]) if x.ndim == 4 else x

    layers = in_pytorch(network.layers, convert)
    limit_search(precision)
    fast = compiled(forward)
    on_gpu = device == "cuda"
    given = [x.pin_memory() if on_gpu else x for x in given]
    found = torch.empty(fast(layers, *map(convert, given)).shape, pin_memory=on_gpu)

    def whole_pass() -> Tensor:
        return found.copy_(fast(layers, *map(convert, given)), non_blocking=True)

    queue_pass = as_graph(whole_pass) if on_gpu else whole_pass

    def run() -> None:
        queue_pass()
        if on_gpu:
            torch.cuda.synchronize()

    median_seconds(run, WARM_UP_SECONDS)
    found.fill_(torch.nan)
    seconds = median_seconds(run, TIMED_SECONDS)
    error = (found[:, : len(expected)] - expected).abs().max() / expected.abs().max().clamp(min=1)
    if not error < LIMITS[precision]:
        sys.exit(f"PyTorch's policy in {precision} differs from katago_net's by {error:.1e}")
    return len(found) / seconds


# ---- Other programs ----


def output_of(*command: object, **variables: str) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(
        words, env={**os.environ, **variables}, capture_output=True, text=True, check=False
    )
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def time_ours(options: argparse.Namespace, model: Path, folder: Path) -> list[Report]:
    """The cache starts empty, so each start is a first one."""
    command = [options.program, model, "--bench", "--json"]
    command += ["--f16"] * (options.precisions == ["f16"])
    backends = ",".join(options.backends)
    report = output_of(*command, PORTKERN_BACKEND=backends, PORTKERN_CACHE=str(folder / "cache"))
    results: list[Report] = json.loads(report)["results"]
    for result in results:
        if "failure" in result or result["is_gpu"] != (options.device == "cuda"):
            cause = result.get("failure", "wrong device")
            sys.exit(f"{result['backend']} on {result['device']}: {cause}")
    return results


def time_engine(engine: Path, model: Path, folder: Path) -> Report:
    """Its own benchmark, which searches. It fills its batches at two threads for each place."""
    settings = folder / "engine.cfg"
    settings.write_text(
        f"homeDataDir = {folder}\nlogDir = {folder}\nrules = chinese\nnumSearchThreads = 1\n"
        "logAllGTPCommunication = false\nlogSearchInfo = false\n"
    )
    command = [engine, "benchmark", "-model", model, "-config", settings]
    start = time.perf_counter()
    output_of(*command, "-t", 1, "-v", 2, "-n", 1)
    first_start = time.perf_counter() - start
    rates = {}
    for batch, threads in (1, 1), (16, 32), (64, 128):
        text = output_of(*command, "-t", threads, "-v", 30 * threads + 100, "-n", 3)
        rates[str(batch)] = float(re.findall(r"nnEvals/s = ([\d.]+)", text)[-1])
    return {"start_seconds": first_start, "evaluations_per_second": rates}


def against_pytorch(name: str, options: argparse.Namespace, folder: Path) -> Report:
    network, model = Network(DESIGNS[name]), folder / "model.bin"
    model.write_bytes(network.to_bytes())
    ours = time_ours(options, model, folder)

    spatial = (torch.rand(1, SPATIAL_FEATURES, SIDE, SIDE) < 0.1).float()
    spatial[:, 0] = 1
    inputs = {
        folder / "spatial.npy": spatial,
        folder / "global.npy": torch.rand(1, GLOBAL_FEATURES),
    }
    for path, values in inputs.items():
        np.save(path, values.numpy())
    answer = json.loads(output_of(options.program, model, *inputs, PORTKERN_BACKEND="cpu"))
    expected = torch.tensor(answer[0]["policy"][:-1])
    peers = {}
    for precision in options.precisions:
        rates = {}
        for batch in options.batches:
            given = [values.repeat_interleave(batch, 0) for values in inputs.values()]
            rates[str(batch)] = max(
                time_pytorch(network, given, expected, precision, layout, options.device)
                for layout in options.layouts
            )
        peers[precision] = {"evaluations_per_second": rates}
    return {"network": name, "peer": f"PyTorch {torch.__version__}", "ours": ours, "peers": peers}


def against_engine(options: argparse.Namespace, folder: Path) -> Report:
    ours = time_ours(options, options.model, folder)
    peer = time_engine(options.engine, options.model, folder)
    name = output_of(options.engine, "version").splitlines()[0]
    peers = dict.fromkeys(options.precisions, peer)
    return {"network": options.model.name, "peer": name, "ours": ours, "peers": peers}


def print_report(report: Report) -> None:
    print(f"\n{report['network']}: evaluations a second, and their ratio to {report['peer']}")
    for precision, peer in report["peers"].items():
        rates = peer["evaluations_per_second"]
        ours = [result for result in report["ours"] if result["precision"] == precision]
        for result in [*ours, peer]:
            cells = [
                f"batch {batch}: {rate:9.1f} ({rate / rates[batch]:.2f})"
                for batch, rate in result["evaluations_per_second"].items()
                if batch in rates
            ]
            if "start_seconds" in result:
                cells.append(f"first start: {result['start_seconds']:.1f} s")
            print(precision, f"{result.get('backend', 'peer'):7}", *cells, sep="  ", flush=True)


def parse_options() -> argparse.Namespace:
    here = Path(__file__).resolve().parent
    packed = here / "katago_net"
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--device", choices=["cuda", "cpu"], default="cuda", help="cpu: to try this script")
    add("--backends", nargs="+", default=["cuda", "opencl", "vulkan"])
    add("--networks", nargs="+", choices=list(DESIGNS), default=list(PUBLISHED))
    add("--precisions", nargs="+", choices=list(TYPES), default=list(TYPES))
    add("--batches", nargs="+", type=int, choices=[1, 16, 64], default=[1, 64])
    add("--layouts", nargs="+", choices=list(LAYOUTS), default=list(LAYOUTS))
    add("--engine", type=Path, help="KataGo's program, to be the peer in place of PyTorch")
    add("--model", type=Path, help="the network for --engine")
    add(
        "--program",
        type=Path,
        default=packed if packed.exists() else here.parent / "build/katago_net",
    )
    add("--json", action="store_true", help="print JSON, and not tables")
    options = parser.parse_args()
    if bool(options.engine) != bool(options.model):
        parser.error("--engine and --model go together")
    for path in filter(None, [options.program, options.engine, options.model]):
        if not path.is_file():
            parser.error(f"{path} is missing")
    return options


def main() -> None:
    options = parse_options()
    configure()
    torch.manual_seed(1)
    reports = []
    for name in [None] if options.engine else options.networks:
        with tempfile.TemporaryDirectory() as folder, torch.inference_mode():
            reports.append(
                against_pytorch(name, options, Path(folder))
                if name
                else against_engine(options, Path(folder))
            )
        if not options.json:
            print_report(reports[-1])
    if options.json:
        print(json.dumps({"format": 1, "networks": reports}, indent=1))


if __name__ == "__main__":
    main()
