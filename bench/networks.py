#!/usr/bin/env python3
"""Checks and times whisper_encoder beside PyTorch; see docs/performance.md."""

import argparse
import copy
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from pytorch_peer import TYPES, Forward, as_graph, compiled, configure, limit_search
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor
from transformers import WhisperConfig
from transformers.models.whisper.modeling_whisper import WhisperEncoder

LIMITS = {"f32": 1e-4, "f16": 1e-2}
# A trained encoder magnifies rounding in a few elements: in whisper-tiny, rounding nothing but the
# input to f16 moves one by 1e-2 of the largest. Its largest error may be this many times the limit.
TRAINED_SLACK = 10
WARM_UP_SECONDS = 0.2  # as in the examples
JSON_FORMAT = 1


class RunError(Exception):
    """An example did not give an output on the route that was asked for."""


@dataclass
class Result:
    runner: str
    precision: str
    method: str = ""  # of PyTorch: "graph" or "compiled", and on the CPU "eager" for the first
    form: str = ""  # of PyTorch: its kind of attention
    device: str = ""
    errors: tuple[float, float] | None = None  # in the 2-norm and in the maximum norm
    milliseconds: float | None = None  # only for a verified output
    steps: list[tuple[str, float, str]] = field(default_factory=list)  # kind, ms, variant
    failure: str = ""

    @property
    def name(self) -> str:
        return ", ".join(filter(None, [self.runner, self.method, self.form]))


def relative_errors(found: Tensor, expected: Tensor) -> tuple[float, float]:
    difference = found.to(expected) - expected
    return (
        float(difference.norm() / expected.norm()),
        float(difference.abs().max() / expected.abs().max()),
    )


def load(path: Path) -> Tensor:
    return torch.from_numpy(np.load(path))


def random_encoder_weights(config: WhisperConfig) -> dict[str, Tensor]:
    """Unlike a new model's, these have biases and scales whose loss would show."""
    with torch.device("meta"):
        blanks = WhisperEncoder(config).state_dict()
    weights = {}
    for name, blank in blanks.items():
        noise = torch.randn(blank.shape)
        if blank.ndim > 1:
            weights[name] = noise / blank[0].numel() ** 0.5
        else:
            weights[name] = 0.1 * noise + name.endswith("norm.weight")
    return weights


def read_encoder_weights(path: Path) -> dict[str, Tensor]:
    with safe_open(path, "pt") as file:
        names = file.keys()
        return {
            name.partition("encoder.")[2]: file.get_tensor(name)
            for name in names
            if name.startswith(("model.encoder.", "encoder."))
        }


def encoder_config(mels: int, positions: int, width: int, mlp: int, layers: int) -> WhisperConfig:
    return WhisperConfig(
        num_mel_bins=mels,
        max_source_positions=positions,
        d_model=width,
        encoder_ffn_dim=mlp,
        encoder_layers=layers,
        encoder_attention_heads=width // 64,
    )


def config_of(weights: dict[str, Tensor]) -> WhisperConfig:
    positions, width = weights["embed_positions.weight"].shape
    layers = sum(name.endswith("fc1.weight") for name in weights)
    mels, mlp = weights["conv1.weight"].shape[1], len(weights["layers.0.fc1.weight"])
    return encoder_config(mels, positions, width, mlp, layers)


class Encoder:
    program = "whisper_encoder"
    target = 0.7

    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.device = options.device
        self.slack = TRAINED_SLACK if options.checkpoint else 1
        checkpoint = options.checkpoint or folder / "model.safetensors"
        if not options.checkpoint:
            sizes = (1500, 768, 3072, 12) if self.device == "cuda" else (100, 128, 512, 2)
            made = random_encoder_weights(encoder_config(80, *sizes))
            save_file({f"model.encoder.{name}": made[name] for name in made}, checkpoint)
        weights = read_encoder_weights(checkpoint)
        config = config_of(weights)
        with torch.device("meta"):
            self.model = WhisperEncoder(config).eval()
        self.model.load_state_dict(weights, assign=True)

        shape = (config.num_mel_bins, 2 * config.max_source_positions)
        mel = options.mel or folder / "mel.npy"
        if not options.mel:
            np.save(mel, (0.5 * torch.randn(shape)).numpy())
        self.mel = load(mel).reshape(1, *shape).contiguous()
        self.output = folder / "encoded.npy"
        self.arguments = [checkpoint, mel, "-o", self.output]
        self.title = f"Whisper's encoder: {config.encoder_layers} layers of {config.d_model}"

    def in_pytorch(self, dtype: torch.dtype) -> dict[str, Forward]:
        model = copy.deepcopy(self.model).to(self.device, dtype)
        mel = self.mel.to(self.device, dtype)
        return {model.config._attn_implementation: lambda: model(mel).last_hidden_state[0]}


def time_passes(forward: Forward, device: str, repeats: int) -> tuple[float, Tensor]:
    """The median in milliseconds of passes that are queued back to back, and the last output."""
    if device == "cpu":
        times = []
        for _ in range(repeats):
            start = time.perf_counter()
            output = forward()
            times.append((time.perf_counter() - start) * 1e3)
        return statistics.median(times), output
    events = [torch.cuda.Event(enable_timing=True) for _ in range(repeats + 1)]
    events[0].record()
    for event in events[1:]:
        output = forward()
        event.record()
    torch.cuda.synchronize()
    return statistics.median(map(torch.cuda.Event.elapsed_time, events, events[1:])), output


def prepare(forward: Forward, result: Result, device: str) -> Forward:
    limit_search(result.precision)
    if result.method == "compiled":
        forward = compiled(forward)
    for _ in range(2):  # it compiles, and cuDNN chooses its algorithms
        forward()
    return as_graph(forward) if device == "cuda" else forward


def run_pytorch(
    forward: Forward, expected: Tensor, result: Result, options: argparse.Namespace
) -> None:
    result.device = torch.cuda.get_device_name() if options.device == "cuda" else "CPU"
    try:
        forward = prepare(forward, result, options.device)
    except RuntimeError as error:  # such as a missing compiler
        result.failure = " ".join(str(error).split())[:400]
        return
    warm = 0.0
    while warm < WARM_UP_SECONDS * 1e3:
        warm += time_passes(forward, options.device, 1)[0]
    forward().fill_(torch.nan)  # a graph's output stays in place, and must be written anew
    milliseconds, output = time_passes(forward, options.device, options.repeat)
    result.errors = relative_errors(output, expected)
    # In f16 its residual stream has 16 bits, so single elements may stray further than ours.
    if result.errors[0] < LIMITS[result.precision]:
        result.milliseconds = milliseconds
    else:
        result.failure = "its error is over the limit"


def run_example(network: Encoder, result: Result, options: argparse.Namespace) -> float:
    """Leaves the output in its file, and returns the time, which is not yet verified."""
    command = [options.examples / network.program, *network.arguments]
    command += ["--repeat", options.repeat, "--profile"] + ["--f16"] * (result.precision == "f16")
    network.output.unlink(missing_ok=True)
    try:
        done = subprocess.run(
            list(map(str, command)),
            env={**os.environ, "PORTKERN_BACKEND": result.runner},
            capture_output=True,
            text=True,
            timeout=options.timeout,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise RunError(f"not done after {options.timeout:g} s") from None
    if done.returncode:
        raise RunError(f"status {done.returncode}: {' '.join(done.stderr.split())[-400:]}")
    sys.stderr.write(done.stderr)

    lines = [line.split() for line in done.stdout.splitlines() if line.strip()]
    facts = {key: words for key, *words in lines}
    backend, kind, *name = facts["route"]
    result.device = " ".join(name)
    if backend != result.runner or (kind == "cpu" and options.device == "cuda"):
        raise RunError(f"it ran through {backend} on {result.device}, which is not the GPU")
    result.steps = [(words[1], float(words[2]), words[6]) for words in lines if words[0] == "step"]
    return float(facts["time"][0])


def figures(result: Result) -> list[str]:
    errors = [f"{error:.1e}" for error in result.errors] if result.errors else ["", ""]
    return [*errors, "" if result.milliseconds is None else f"{result.milliseconds:.3f}"]


def announce(network: Encoder, result: Result) -> None:
    l2, largest, milliseconds = figures(result)
    text = result.failure or f"{milliseconds} ms, errors {l2} and {largest}"
    print(f"{network.program} {result.precision} {result.name}: {text}", file=sys.stderr)


def compare(network: Encoder, options: argparse.Namespace) -> tuple[list[Result], list[Result]]:
    """Returns the example's results and PyTorch's. The reference for both is PyTorch in f64."""
    expected = None
    ours, theirs = [], []
    for precision in options.precisions:
        for backend in options.backends:
            ours.append(result := Result(backend, precision))
            try:
                milliseconds = run_example(network, result, options)
                if expected is None:
                    expected = next(iter(network.in_pytorch(torch.float64).values()))()
                l2, largest = result.errors = relative_errors(load(network.output), expected)
                if not (l2 < LIMITS[precision] and largest < LIMITS[precision] * network.slack):
                    raise RunError(f"its errors of {l2:.1e} and {largest:.1e} are over the limit")
                result.milliseconds = milliseconds
            except RunError as error:
                result.failure = str(error)
            announce(network, result)
        if expected is not None:
            for form, forward in network.in_pytorch(TYPES[precision]).items():
                for method in ("graph" if options.device == "cuda" else "eager", "compiled"):
                    theirs.append(result := Result("PyTorch", precision, method, form))
                    run_pytorch(forward, expected, result, options)
                    announce(network, result)
    return ours, theirs


def fastest(results: list[Result], precision: str) -> Result | None:
    timed = [result for result in results if result.precision == precision and result.milliseconds]
    return min(timed, key=lambda result: result.milliseconds or 0, default=None)


def print_table(heading: list[str], rows: list[list[str]]) -> None:
    print()
    for row in [heading, ["---"] * len(heading), *rows]:
        print("| " + " | ".join(cell.replace("|", "/") for cell in row) + " |")


def print_times(ours: list[Result], theirs: list[Result], target: float | None) -> None:
    rows = []
    for result in sorted(ours + theirs, key=lambda result: result.precision, reverse=True):
        peer = fastest(theirs, result.precision)
        speed = None
        if peer and peer.milliseconds and result.milliseconds:
            speed = peer.milliseconds / result.milliseconds
        note = "the peer: PyTorch at its fastest" if result is peer else result.failure
        if speed and target and result in ours and result.precision == "f32":
            note = f"{'meets' if speed >= target else 'misses'} the target of {target}"
        names = [result.precision, result.name, result.device]
        rows.append([*names, *figures(result), f"{speed:.2f}" if speed else "", note])
    heading = ["Type", "Run by", "Device", "L2 error", "Max error", "ms", "Speed over PyTorch", ""]
    print_table(heading, rows)


def print_profiles(results: list[Result]) -> None:
    def cell(result: Result, kind: str) -> str:
        steps = [(ms, variant) for name, ms, variant in result.steps if name == kind]
        variants = ", ".join(f"`{variant}`" for _, variant in steps)
        return f"{sum(ms for ms, _ in steps):.3f} {variants}"

    kinds = dict.fromkeys(kind for result in results for kind, _, _ in result.steps)
    rows = [[kind, *(cell(result, kind) for result in results)] for kind in kinds]
    rows.append(["sum", *(f"{sum(ms for _, ms, _ in result.steps):.3f}" for result in results)])
    print_table([f"{results[0].precision} step, ms", *(result.runner for result in results)], rows)


def as_json(result: Result, is_peer: bool) -> dict[str, object]:
    l2_error, max_error = (e if math.isfinite(e) else None for e in result.errors or [math.nan] * 2)
    names = ("runner", "method", "form", "precision", "device", "milliseconds", "failure")
    entry = {name: getattr(result, name) for name in names}
    entry |= {"l2_error": l2_error, "max_error": max_error, "peer": is_peer}
    return {
        name: value
        for name, value in entry.items()
        if value not in ("", None) and value is not False
    }


def write_json(path: Path, networks: list[dict[str, object]], options: argparse.Namespace) -> None:
    report = {
        "format": JSON_FORMAT,
        "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "pytorch": torch.__version__,
        "passes": options.repeat,
        "networks": networks,
    }
    draft = path.with_name(f"{path.name}.{os.getpid()}.part")
    draft.write_text(json.dumps(report, indent=1) + "\n")
    draft.replace(path)


def parse_options() -> argparse.Namespace:
    here = Path(__file__).resolve().parent
    packed = (here / Encoder.program).exists()
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--device", choices=["cuda", "cpu"], default="cuda", help="cpu: a trial at small sizes")
    add("--backends", nargs="+", choices=["vulkan", "cuda", "opencl", "cpu"])
    add("--precisions", nargs="+", choices=list(TYPES), default=list(TYPES))
    add("--checkpoint", type=Path, help="Whisper's model.safetensors; default: seeded weights")
    add("--mel", type=Path, help="a log-mel spectrogram as .npy; default: seeded noise")
    add("--repeat", type=int, help="timed passes; default: 30, or 3 on the CPU")
    add("--timeout", type=float, default=60, help="seconds for one run of an example")
    add("--examples", type=Path, default=here if packed else here.parent / "build/examples")
    add("-o", "--output", type=Path, help="write the results as JSON, which tools/figures reads")
    options = parser.parse_args()

    on_gpu = options.device == "cuda"
    options.examples = options.examples.resolve()
    options.backends = options.backends or ["cuda" if on_gpu else "cpu", "vulkan", "opencl"]
    if options.repeat is None:
        options.repeat = 30 if on_gpu else 3
    if options.repeat < 1:
        parser.error("--repeat must be at least 1")
    for path in [options.checkpoint, options.mel, options.examples / Encoder.program]:
        if path and not path.is_file():
            parser.error(f"{path} is missing")
    if options.output:
        options.output = output = options.output.resolve()
        if (output.exists() and not output.is_file()) or not os.access(output.parent, os.W_OK):
            parser.error(f"{output} is not a file that can be written")
    if on_gpu and not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU; --device cpu tries this script without one")
    return options


def main() -> int:
    options = parse_options()
    configure()
    print(f"PyTorch {torch.__version__}, TF32 off. Medians of {options.repeat} passes.")

    torch.manual_seed(1)
    with tempfile.TemporaryDirectory() as folder, torch.inference_mode():
        network = Encoder(options, Path(folder))
        ours, theirs = compare(network, options)
    print(f"\n### {network.title}")
    print_times(ours, theirs, network.target if options.device == "cuda" else None)
    for precision in options.precisions:
        if timed := [r for r in ours if r.precision == precision and r.milliseconds]:
            print_profiles(timed)
    if options.output:
        results = [as_json(r, r is fastest(theirs, r.precision)) for r in ours + theirs]
        entry: dict[str, object] = {"name": "encoder", "title": network.title, "results": results}
        write_json(options.output, [entry], options)
    return int(any(result.failure for result in ours + theirs))


if __name__ == "__main__":
    sys.exit(main())
