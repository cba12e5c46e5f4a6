"""`show`, its page and `compare` on reports that are huge, mistyped, or from an earlier release."""

import copy
import json
import os
import re
import resource
import subprocess
from pathlib import Path

import pytest
from sample_reports import bare, card_facts, result, route, seat, soak_card

MANY = 20_000
# Of the processor's time, whatever else runs. Linear work takes under 1, and quadratic 30 or more.
CPU_SECONDS = 15
CUDA, VULKAN, TWIN = seat("cuda"), seat("vulkan"), seat("cuda", 1)
ROUTES = [route(CUDA), route(VULKAN), route(TWIN)]
UPLOAD = "memory.upload.pinned.64m"
WRONG = {"status": "wrong", "reason": "element 7 is wrong"}


def within_limit(*arguments):
    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))

    command = [os.environ["PORTBENCH"], *arguments]
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=limit, check=False)


# The ith result, and what `show` must say of them all.
LARGE = {
    "cases": (
        lambda i: result((CUDA, TWIN)[i % 2], f"gemm.f32.c{i // 2}", 100 - 50 * (i % 2)),
        "slower than the other cards",
    ),
    "variants": (
        lambda i: result((CUDA, VULKAN)[2 * i // MANY], "gemm.f32.c", 100, variant=f"v{i}"),
        f"v{MANY - 1} ",
    ),
    "nodes": (
        lambda i: result(CUDA, UPLOAD, 20 if i else 5, numa_node=i, bytes=(64 << 20) + i % 2),
        "5.00 GB/s on NUMA node 0",
    ),
    "faults": (
        lambda i: result((CUDA, VULKAN)[i % 2], f"hash.c{i}", 100, **(WRONG if i % 2 else {})),
        f"{MANY // 2} times, first in hash.c1.",
    ),
}


@pytest.mark.parametrize("shape", LARGE)
def test_many_results(tmp_path, shape):
    make, words = LARGE[shape]
    path, page = tmp_path / "report.json", tmp_path / "page.html"
    path.write_text(json.dumps(bare(map(make, range(MANY)), routes=ROUTES, variants="*")))
    done = within_limit("show", path, "--html", page)
    assert done.returncode == 0, done.stderr
    assert words in " ".join(done.stdout.split()) + " "
    assert page.read_text().count("<tr><td>") == MANY
    done = within_limit("compare", "--json", path, path)
    assert json.loads(done.stdout)["compared"] == (MANY // 2 if shape == "faults" else MANY)


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"routes": [{}] * 1025}, "more than 1024 routes"),
        ({"cards": [{}] * 1025}, "more than 1024 cards"),
        ({"results": [{"index": i} for i in range(1025)]}, "1024 routes among its results"),
        ({"results": [{"unit": f"{i}"} for i in range(65)]}, "more than 64 different units"),
        ({"cards": [{"errors": dict.fromkeys(range(257), 1)}]}, "256 fields in one object"),
    ],
)
def test_more_hardware_than_a_host_has(portbench, more, cause):
    Path("report.json").write_text(json.dumps(bare() | more))
    assert cause in portbench("show", "report.json", status=2).stderr


def small_report():
    """One of each kind of entry that has numbers."""
    peers = {"peer": "cublas", "peer_seconds": 1, "clblast_seconds": 1, "share": 0.5}
    results = [
        result(CUDA, "gemm.f32.c", 100, **peers),
        result(TWIN, "gemm.f32.c", 50),
        result(CUDA, "latency.launch", 100),
        *(result(CUDA, UPLOAD, 20 - 15 * i, numa_node=i, bytes=64 << 20) for i in (0, 1)),
    ]
    errors = {"pcie_fatal": 1, "pcie_nonfatal": 1}
    cards = [soak_card(0, seconds=4), soak_card(1, failed_at=4)]
    return bare(
        results,
        routes=copy.deepcopy(ROUTES),
        cards=[card_facts(0) | {"errors": errors, "new_errors": dict(errors)}],
        soak={"elapsed": 4, "rate": 1, "cards": cards},
        unfinished_soaks=[{"rebooted": True, "load": 50, "cards": [{"power_w": 1}] * 2}],
    )


def numbered_fields(value):
    items = value.items() if isinstance(value, dict) else enumerate(value)
    for name, inner in items:
        if isinstance(inner, dict | list):
            yield from numbered_fields(inner)
        elif isinstance(inner, int | float) and name != "format":
            yield value, name


@pytest.mark.parametrize("odd", [None, "7", [7], 0, 1e308, 1e-320])
def test_no_number_is_made_of_a_field_that_has_none(portbench, odd):
    Path("good.json").write_text(json.dumps(small_report()))
    for spoilt in {name for _, name in numbered_fields(small_report())}:
        report = small_report()
        for holder, name in list(numbered_fields(report)):
            if name == spoilt:
                holder[name] = odd
        Path("odd.json").write_text(json.dumps(report))
        said = portbench("show", "odd.json", "--html", "page.html").stdout
        said += Path("page.html").read_text()
        said += within_limit("compare", "good.json", "odd.json").stdout
        assert not re.search(r"(?<![a-z])(nan|inf)x?\b|\(null\)", said), spoilt


def test_integers_have_their_own_unit_in_old_reports_too(portbench):
    new = json.loads(portbench("run", "--backend=cpu", "--case=peak.int32-small", "--json").stdout)
    assert new["results"][0]["unit"] == "GOP/s"
    old = copy.deepcopy(new)
    timing = old["results"][0]
    timing |= {
        "unit": "GFLOP/s",
        "seconds": 1000 * timing["seconds"],
        "rate": timing["rate"] / 1000,
    }
    Path("new.json").write_text(json.dumps(new))
    Path("old.json").write_text(json.dumps(old))
    shown = portbench("show", "old.json", "--html", "page.html").stdout
    compared = portbench("compare", "new.json", "old.json", status=1).stdout
    assert "1000 times slower" in compared
    for text in (shown, Path("page.html").read_text(), compared):
        assert "GOP/s" in text
        assert "FLOP" not in text


@pytest.mark.parametrize(
    ("before", "after", "has_rates", "words"),
    [
        (25.8, 17.4, True, "33% slower, 17.4 GFLOP/s against 25.8"),
        (17.4, 25.8, True, "48% faster, 25.8 GFLOP/s against 17.4"),
        (25.8, 17.4, False, "48% longer, 57.5 ms against 38.8"),
        (17.4, 25.8, False, "33% shorter, 38.8 ms against 57.5"),
    ],
)
def test_a_percentage_is_of_the_figures_beside_it(portbench, before, after, has_rates, words):
    for name, rate in (("before", before), ("after", after)):
        timing = result(CUDA, "gemm.f32.c", rate) | ({} if has_rates else {"rate": None})
        Path(name).write_text(json.dumps(bare([timing])))
    said = portbench("compare", "before", "after", status=int(after < before)).stdout
    assert words in " ".join(said.split())
