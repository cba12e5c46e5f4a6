"""Under mpirun and srun, each rank takes its own card and writes its own report."""

import json
import os
import socket
import subprocess
from pathlib import Path

import pytest
from cards import FIRST, SECOND, on_cards

RUN = ["run", "--backend=opencl", "--case=memory.upload.pinned.1k"]
HOST = socket.gethostname()
STEP = {"SLURM_STEP_ID": 0, "SLURM_NODEID": 2, "SLURM_PROCID": 9}


def mpirun(ranks, *arguments, **variables):
    command = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", str(ranks)]
    # One rank's failure would otherwise end the others.
    command += ["--mca", "orte_abort_on_non_zero_status", "0", os.environ["PORTBENCH"]]
    return subprocess.run(
        [*command, *arguments],
        # mpirun would otherwise load the test drivers itself, to look for devices.
        env={**os.environ, "HWLOC_COMPONENTS": "-opencl", **variables},
        capture_output=True,
        text=True,
        check=False,
    )


def reports(pattern):
    return [json.loads(path.read_text()) for path in sorted(Path().glob(pattern))]


def test_two_ranks_on_two_devices(portbench):
    done = mpirun(2, *RUN, POCL_DEVICES="pthread basic")
    assert done.returncode == 0, done.stderr
    found = reports(f"portbench-{HOST}-?.json")
    assert [(r["rank"], r["local_rank"], r["local_ranks"]) for r in found] == [(0, 0, 2), (1, 1, 2)]
    devices = [result["device"].split("-")[0] for r in found for result in r["results"]]
    assert sorted(devices) == ["basic", "pthread"]
    assert "no two cards of one model" in portbench("compare", ".").stderr


@pytest.mark.usefixtures("portbench")
def test_a_rank_without_a_card_says_so_and_still_reports(tmp_path):
    variables = on_cards(tmp_path, opencl={"cards": 2})
    done = mpirun(3, *RUN, "-o", "node.json", "--html", "%r.html", "--require-gpus=3", **variables)
    assert "rank 2 has no card of its own" in done.stderr
    found = reports(f"node-{HOST}-?.json")
    assert [[result["pci"] for result in r["results"]] for r in found] == [[FIRST], [SECOND], []]
    assert (found[2]["gpus"], found[2]["required_gpus"]) == (2, 3)
    assert len(list(Path().glob("?.html"))) == 3


@pytest.mark.parametrize(
    ("slurm", "cards"),
    [
        ({"SLURM_LOCALID": 1, "SLURM_STEP_TASKS_PER_NODE": "4(x2),2"}, [SECOND]),
        ({"SLURM_LOCALID": 0, "SLURM_STEP_TASKS_PER_NODE": "4(x2),1"}, [FIRST, SECOND]),
        ({"SLURM_LOCALID": 0}, [FIRST]),
        ({"SLURM_LOCALID": 3, "SLURM_GPUS_PER_TASK": 2}, [FIRST, SECOND]),
    ],
)
def test_slurm(portbench, tmp_path, slurm, cards):
    portbench(*RUN, **STEP, **slurm, **on_cards(tmp_path, opencl={"cards": 2}))
    [report] = reports(f"portbench-{HOST}-9.json")
    assert [result["pci"] for result in report["results"]] == cards


def test_a_batch_script_is_no_rank(portbench, tmp_path):
    variables = on_cards(tmp_path, opencl={"cards": 2})
    done = portbench(*RUN, "--json", SLURM_PROCID=0, SLURM_LOCALID=0, **variables)
    assert len(json.loads(done.stdout)["results"]) == 2
    assert reports("portbench-*") == []
