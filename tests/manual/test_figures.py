"""The manual's figures are those of the stored report, and tools/figures refuses a wrong one."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
REPORT, NETWORKS = "docs/figures/report.json", "docs/figures/networks.json"
PAGE = "docs/performance.md"


def figures(*arguments, status=0):
    command = [sys.executable, ROOT / "tools/figures", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return done.stderr


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "docs/figures").mkdir(parents=True)
    for name in ("README.md", PAGE, REPORT, NETWORKS):
        shutil.copy(ROOT / name, tmp_path / name)
    return tmp_path


def store(tree, change, status=0):
    report, networks = (json.loads((ROOT / name).read_text()) for name in (REPORT, NETWORKS))
    change(report, networks)
    (tree / "r.json").write_text(json.dumps(report))
    (tree / "n.json").write_text(json.dumps(networks))
    return figures("--root", tree, "--store", tree / "r.json", tree / "n.json", status=status)


def result(report, case, backend):
    return next(r for r in report["results"] if (r["case"], r["backend"]) == (case, backend))


def row(page, name):
    (line,) = re.findall(rf"^\| {re.escape(name)} \|(.*)\|$", page.read_text("utf-8"), re.M)
    return [cell.strip() for cell in line.split("|")]


def test_the_tables_are_fresh():
    figures("--check")


def test_portbench_shows_the_stored_report():
    command = [os.environ["PORTBENCH"], "show", ROOT / REPORT]
    shown = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert all(r["case"] in shown for r in json.loads((ROOT / REPORT).read_text())["results"])


@pytest.mark.parametrize("page", ["README.md", PAGE])
def test_an_edited_figure_is_found_and_mended(tree, page):
    text = (tree / page).read_text("utf-8")
    (tree / page).write_text(text.replace("| cuBLAS, ", "| cuBLAS, 9", 1), "utf-8")
    assert f"{page} is stale" in figures("--root", tree, "--check", status=1)
    figures("--root", tree)
    assert (tree / page).read_text("utf-8") == text


def test_new_measurements_reach_the_tables(tree):
    case = "gemm.f32.whisper-up"

    def change(report, networks):
        for backend in ("vulkan", "cuda"):
            result(report, case, backend).update(seconds=4e-3, peer_seconds=1e-3, ratio=0.25)
        result(report, case, "opencl").update(status="wrong")
        report["results"].append(result(report, "tensor.f32.add", "cuda") | {"case": "pool.new"})
        for entry in networks["networks"][0]["results"]:
            entry["milliseconds"] = 3 if entry.get("peer") else 6

    store(tree, change)
    cells = ["4,000 (0.25)", "4,000 (0.25)", "wrong", "cuBLAS, 1,000 µs"]
    assert row(tree / PAGE, f"`{case}`")[1:] == cells
    assert row(tree / "README.md", f"`{case}`")[:3] == ["0.25", "0.25", "wrong"]
    assert row(tree / PAGE, "`pool.new`")[1] == "not run"
    assert row(tree / PAGE, "Whisper's encoder, f32")[:3] == ["6.00 (0.50)"] * 3
    assert "**3.00**" in row(tree / PAGE, "Whisper's encoder, f32")
    figures("--root", tree, "--check")


def update(tree, cases, status=0, **fields):
    """With a run of those cases, in which CUDA has a ratio of 0.01."""
    part = json.loads((ROOT / REPORT).read_text()) | {"time": "2099-01-01T00:00:00Z"}
    part["results"] = [r for r in part["results"] if r["case"] in cases]
    for case in cases:
        result(part, case, "cuda").update(ratio=0.01)
    (tree / "part.json").write_text(json.dumps(part | fields))
    return figures("--root", tree, "--update", tree / "part.json", status=status)


def test_a_shorter_run_replaces_only_its_own_cases(tree):
    update(tree, ["gemm.f32.vector", "models.gemm.f16.judged.llama3-8b-down-4"])
    assert row(tree / PAGE, "`gemm.f32.vector`")[2].endswith("(0.01)")
    assert row(tree / PAGE, "f16 GEMM")[2].endswith(", 0.01")
    assert " to 2099-01-01" in row(tree / PAGE, "Measured")[0]
    for name in "`gemm.f16.vector`", "f32 GEMM":
        assert row(tree / PAGE, name) == row(ROOT / PAGE, name)
    figures("--root", tree, "--check")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"interrupted": True}, "interrupted"),
        ({"choice": {"device": "Other", "type": "discrete"}}, "another card"),
        ({"results": [{"case": "gemm.f32.vector"}]}, "gemm.f32.vector has no peer"),
    ],
)
def test_an_unfit_shorter_run_changes_nothing(tree, fields, cause):
    assert cause in update(tree, [], status=2, **fields)
    assert (tree / REPORT).read_bytes() == (ROOT / REPORT).read_bytes()


def test_nothing_that_names_the_machine_is_stored(tree):
    def change(report, _):
        report["host"] = "secret"
        report["cards"][0]["uuid"] = "GPU-secret"
        report["results"][0]["clblast_reason"] = "cannot open /home/secret/libclblast.so"

    store(tree, change)
    assert "secret" not in (tree / REPORT).read_text()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda r, n: r.update(interrupted=True), "interrupted"),
        (lambda r, n: r.update(format=2), "is not what `portbench run -o` writes"),
        (lambda r, n: r.pop("system"), "'system'"),
        (lambda r, n: r["results"][0].update(peer_reason="it crashed"), "it crashed"),
        (lambda r, n: [each.pop("peer", None) for each in r["results"]], "--peers"),
        (lambda r, n: r.update(results=r["results"][:3]), "the report lacks"),
        (lambda r, n: r["results"].append(r["results"][0] | {"case": "new"}), "no table shows new"),
        (lambda r, n: r["results"][-1].pop("ratio"), "has no ratio on opencl"),
        (lambda r, n: n.update(time="2001-01-01T00:00:00Z"), "within an hour"),
        (lambda r, n: n["networks"][0]["results"][0].update(device="Other"), "the report's card"),
    ],
)
def test_unfit_measurements_change_nothing(tree, change, cause):
    assert cause in store(tree, change, status=2)
    for name in ("README.md", PAGE, REPORT, NETWORKS):
        assert (tree / name).read_bytes() == (ROOT / name).read_bytes()


def test_a_table_without_its_end_takes_no_text_with_it(tree):
    text = (tree / PAGE).read_text("utf-8").replace("<!-- end -->\n", "", 1)
    (tree / PAGE).write_text(text, "utf-8")
    assert "lacks its <!-- end -->" in figures("--root", tree, status=2)
    assert (tree / PAGE).read_text("utf-8") == text
