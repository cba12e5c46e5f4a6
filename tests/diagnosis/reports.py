"""Reports of healthy hosts, for tests to spoil."""

from host import NVIDIA

BACKENDS = ("cuda", "vulkan", "opencl")
KERNELS = {"gemm.f32.square-4096": 13000, "gemm.f16.square-4096": 40000, "memory.read": 420}
SIZES = {"4k": 4096, "16m": 16 << 20, "64m": 64 << 20, "256m": 256 << 20}
RATES = {"pageable": 9.0, "pinned": 25.0}


def seat(index, backend, device="NVIDIA GeForce RTX 3070"):
    pci = f"0000:{index + 1:02x}:00.0"
    return {"backend": backend, "device": device, "pci": pci, "type": "discrete", "index": index}


def result(where, case, rate, **fields):
    unit = "GB/s" if case.startswith("memory") else "GFLOP/s"
    measured = {"rate": rate, "unit": unit, "spread": 0.01}
    return {**where, "case": case, "status": "ok", **measured, **fields}


def transfers(where, **fields):
    return [
        result(where, f"memory.{way}.{memory}.{name}", rate, bytes=size, **fields)
        for way in ("upload", "download")
        for memory, rate in RATES.items()
        for name, size in SIZES.items()
    ]


def card(index):
    return {
        "pci": seat(index, "")["pci"],
        "vendor_id": NVIDIA,
        "device_id": 0x2484,
        "kernel_driver": "nvidia",
        "numa_node": 0,
        **{f"pcie{which}_generation": 4 for which in ("", "_max", "_slot")},
        **{f"pcie{which}_width": 16 for which in ("", "_max", "_slot")},
        "memory_bytes": 8 << 30,
        "free_memory_bytes": 7 << 30,
        "power_limit_w": 220,
        "default_power_limit_w": 220,
        "power_w": 221,
        "temperature_c": 70,
        "throttling": ["power-cap"],
        "throttled_readings": {"power-cap": 30},
        "readings": 40,
        "busy_percent": 100,
    }


def healthy(count=1, backends=BACKENDS, nodes=(), facts=None):
    """`facts` are those of a Host, in place of made-up ones."""
    seats = [seat(index, backend) for index in range(count) for backend in backends]
    results = [result(each, case, rate) for each in seats for case, rate in KERNELS.items()]
    for each in seats[:: len(backends)]:
        for fields in [{"numa_node": node} for node in nodes] or [{}]:
            results += transfers(each, **fields)
    return {
        "format": 1,
        "machine": {"routes": [{**each, "vendor_id": NVIDIA} for each in seats], "missing": {}},
        "routes": [{**each, "status": "ok", "verdict": "ok"} for each in seats],
        "results": results,
        "system": facts["system"] if facts else {"container": False},
        "cards": facts["cards"] if facts else [card(index) for index in range(count)],
        "gpus": count,
    }


def with_soak(report, *courses):
    """Each course is one card's rates at full load."""
    cards = []
    for index, rates in enumerate(courses):
        ordered = sorted(rates)
        low, middle, high = (ordered[len(rates) * i // 4] for i in (1, 2, 3))
        samples = [{"time": 0, "load": load, "rate": middle * load / 100} for load in (25, 25, 50)]
        samples += [{"time": time, "load": 100, "rate": rate} for time, rate in enumerate(rates)]
        fields = {"spread": (high - low) / middle, "calls": 900, "samples": samples}
        cards.append(result(seat(index, "cuda"), "gemm.f16.square-4096", middle, **fields))
    return {**report, "soak": {"seconds": 60, "cards": cards}}


def select(entries, case="", **fields):
    return [
        entry
        for entry in entries
        if case in entry.get("case", "") and fields.items() <= entry.items()
    ]


def change(entries, **fields):
    for entry in entries:
        entry.update(fields)


def scale(entries, factor):
    for entry in entries:
        entry["rate"] *= factor


def without_transfers(report):
    report["results"] = [entry for entry in report["results"] if "bytes" not in entry]
    return report
