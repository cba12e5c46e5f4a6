"""Reports as docs/appendix/formats.md has them. The rates of GEMM, convolution, hashes and device
memory are an H200's; the other figures are made up to suit them."""

import math

BACKENDS = ("vulkan", "cuda", "opencl")

# On each of BACKENDS, then the peer's.
RATES = {
    "gemm.f32.square-4096": (48399, 46453, 44313, 50533),
    "gemm.f32.vector": (1758, 1734, 1639, 1448),
    "gemm.f32.whisper-up": (36665, 35104, 35975, 36873),
    "gemm.f16.square-4096": (280438, 735062, 432046, 736039),
    "gemm.f16.whisper-up": (152656, 530311, 278460, 488340),
    "gemm.f16.vector": (2810, 2905, 2443, 1820),
    "gemm.bf16.square-4096": (241495, 768949, 468400, 765289),
    "gemm.i8.square-4096": (625679, 1376560, 791369, 1522803),
    "conv.f32.go-tower": (130160, 148620, 151260, 94970),
    "conv.f16.go-tower": (195810, 542950, 338160, 483260),
    "hash.xxh3.batch-4k": (4221, 4296, 4261),
    "hash.sha256.batch-4k": (689, 730, 721),
    "hash.xxh3.host-4k": (5.3, 5.6, 5.2),
    "memory.read": (4610, 4596, 4595),
    "memory.copy": (844, 4198, 4140),
    "peak.f32": (61200, 62900, 62400),
    "peak.matrix-f16": (610000, 812000, 640000),
    "latency.launch": (52000, 125000, 80000),
    "latency.queued": (650000, 420000, 217000),
}
UNITS = {"hash": "GB/s", "memory": "GB/s", "latency": "calls/s"}
SIZES = {f"{4**i}k" if i < 5 else f"{4 ** (i - 5)}m": 1024 * 4**i for i in range(10)}


def seat(backend, index=0, device="NVIDIA H200", kind="discrete"):
    pci = "" if kind == "cpu" else f"0000:{0x19 + 16 * index:02x}:00.0"
    return {"backend": backend, "device": device, "pci": pci, "type": kind, "index": index}


def result(where, case, rate, **more):
    unit = UNITS.get(case.split(".")[0], "GFLOP/s")
    timing = {"seconds": 1 / rate if rate else 0, "spread": 0.004, "rate": rate, "unit": unit}
    return {**where, "case": case, "variant": "tiled_128x128x16", "status": "ok", **timing, **more}


def route(where, **more):
    times = {"open_seconds": 0.262, "first_call_seconds": 0.0041}
    return {**where, "status": "ok", "verdict": "ok", "driver": "580.178.04", **times, **more}


def kernels(index):
    for case, rates in RATES.items():
        for backend, rate in zip(BACKENDS, rates, strict=False):
            more = {}
            if len(rates) > 3:
                peer = "cublas" if case.startswith("gemm") else "cudnn"
                more = {"peer": peer, "peer_seconds": 1 / rates[3]}
            if case.startswith("gemm.f32"):
                limit, peak = ("memory", 2305) if "vector" in case else ("f32", 62900)
                more |= {"limit": limit, "share": rate / peak}
            elif case.startswith("gemm.f16") and "vector" not in case:
                more |= {"limit": "matrix-f16", "share": rate / 812000}
            elif "batch" in case:
                more = {"ceiling": 4610, "ratio": rate / 4610}
            yield result(seat(backend, index), case, rate, **more)


def transfers(index, sizes=SIZES, nodes=(0, 1)):
    for node in nodes:
        for direction in ("upload", "download"):
            for memory, peak in (("pageable", 12), ("pinned", 55 - 14 * node)):
                for backend, delay in zip(BACKENDS, (30e3, 8e3, 14e3), strict=True):
                    for name in sizes:
                        size, case = SIZES[name], f"memory.{direction}.{memory}.{name}"
                        rate = size / (delay + size / peak)
                        yield result(seat(backend, index), case, rate, bytes=size, numa_node=node)


def soak_card(index, seconds=120, failed_at=None):
    samples = []
    for time in range(2, (failed_at or seconds) + 1, 2):
        load = min(100, 25 * (1 + (time - 1) // 15))
        rate = (7300 - 190 * index + 60 * math.sin(time + index)) * load
        heat = 34 + (40 + 2 * index) * (1 - math.exp(-time / 40))
        sensors = {"temperature_c": round(heat), "power_w": 110 + (5.8 - index / 9) * load}
        samples.append({"time": time, "load": load, "rate": rate, **sensors})
    card = {**seat("cuda", index), "case": "gemm.f16.square-4096", "unit": "GFLOP/s"}
    card |= {"calls": 2400 * len(samples), "samples": samples}
    if failed_at:
        ending = {"failed_at": failed_at, "failed_load": samples[-1]["load"]}
        return {**card, **ending, "status": "wrong", "reason": "element 1,207 is wrong"}
    return {**card, "status": "ok", "rate": 730000 - 19000 * index, "spread": 0.011}


def card_facts(index):
    return {
        "pci": seat("cuda", index)["pci"],
        "pcie_generation": 5,
        "pcie_width": 8,
        "pcie_max_generation": 5,
        "pcie_max_width": 16,
        "numa_node": 0,
        "memory_bytes": 140 << 30,
        "free_memory_bytes": 139 << 30,
        "other_jobs": 0,
        "temperature_c": 34,
        "power_w": 78.4,
        "power_limit_w": 700,
        "clock_mhz": 1980,
        "throttling": ["power"],
        "errors": {"ecc_corrected": 3, "ecc_uncorrected": 0},
    }


def bare(results=(), **more):
    return {"format": 1, "results": list(results), **more}


def full():
    """One card with every kind of chart, a second that fails its soak, and the CPU."""
    cpu = seat("cpu", 2, "Intel Xeon Platinum 8468", "cpu")
    pocl = seat("opencl", 2, "pthread-sapphirerapids", "cpu")
    rusticl = seat("opencl", 3, "llvmpipe (LLVM 15.0.6, 256 bits)", "cpu")
    skipped = {"case": "peak.f64", "status": "skipped", "reason": "the driver has no f64"}
    demoted = {"verdict": "demoted", "reasons": ["a baseline kernel has failed here before"]}
    cards = [soak_card(0), soak_card(1, failed_at=70)]
    return bare(
        [
            *kernels(0),
            *transfers(0),
            {**seat("vulkan"), **skipped},
            result(seat("cuda"), "peak.f64", 31400),
            result(cpu, "gemm.f32.square-512", 487, openblas_seconds=1 / 785),
            result(pocl, "gemm.f32.square-512", 96, clblast_seconds=1 / 41),
            result(rusticl, "gemm.f32.square-512", 12.5, clblast_reason="it does not compile"),
        ],
        version="0.1.0",
        host="gpu-node-17",
        time="2026-01-31T12:00:00Z",
        rank=3,
        interrupted=True,
        gpus=2,
        required_gpus=4,
        choice={**seat("cuda"), "reason": "first in NVIDIA's order"},
        routes=[
            *(route(seat(backend)) for backend in BACKENDS),
            route(seat("cuda", 1)),
            route(seat("opencl", 1), **demoted),
            *map(route, (cpu, pocl, rusticl)),
        ],
        cards=[card_facts(0), card_facts(1), card_facts(5)],
        soak={
            "seconds": 120,
            "elapsed": 120,
            "steps": [{"time": 15 * step, "load": 25 * (step + 1)} for step in range(4)],
            "rate": cards[0]["rate"],
            "unit": "GFLOP/s",
            "cards": cards,
        },
        findings=[
            {
                "severity": "error",
                "text": "Only 2 of the 4 required GPUs work.",
                "advice": "Look for the others with lspci and in the kernel's log.",
            },
            {
                "severity": "warning",
                "text": "The PCIe link has 8 of its 16 lanes.",
                "advice": "Reseat the card, or move it to a wider slot.",
                "device": "NVIDIA H200",
                "pci": "0000:19:00.0",
            },
            {"severity": "note", "text": "The card is at its power limit."},
        ],
    )


def large():
    """Eight cards, each with 150 cases on three backends."""
    results = []
    for index in range(8):
        results += [*kernels(index), *transfers(index)]
        for number in range(150 - len(RATES) - 8 * len(SIZES)):
            case = f"conv.f32.shape-{number}"
            results += [result(seat(name, index), case, 9e4 + 999 * number) for name in BACKENDS]
    routes = [route(seat(backend, index)) for index in range(8) for backend in BACKENDS]
    return bare(results, routes=routes, soak={"cards": [soak_card(index) for index in range(8)]})
