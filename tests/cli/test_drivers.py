"""The test drivers themselves: when healthy, they show their identity and compute correctly."""

import json

import pytest
from fake_drivers import FERMI, HAVE_CUDA, driver_log, fake_drivers

APIS = ["cuda", "opencl", "vulkan"] if HAVE_CUDA else ["opencl", "vulkan"]


@pytest.fixture
def routes(portbench, tmp_path):
    def run(**drivers):
        done = portbench("devices", "--json", **fake_drivers(tmp_path, **drivers))
        return [route for route in json.loads(done.stdout)["routes"] if route["backend"] != "cpu"]

    return run


def test_real_drivers_are_hidden(routes):
    assert routes() == []


def test_the_default_is_one_card_in_every_api(routes):
    found = routes(**{api: {} for api in APIS})
    assert sorted(route["backend"] for route in found) == APIS
    seen = {(r["index"], r["type"], r["device"], r["driver"], r["pci"]) for r in found}
    assert seen == {(0, "discrete", "NVIDIA GeForce RTX 3070", "580.65.06", "0000:01:00.0")}


@pytest.mark.parametrize("api", APIS)
def test_identity(routes, api):
    keys = {"name": "Some Card", "driver": "470.86", "bus": 7, "memory": "512M"}
    (route,) = routes(**{api: keys})
    assert (route["backend"], route["device"], route["driver"]) == (api, "Some Card", "470.86")
    assert (route["pci"], route["memory_bytes"]) == ("0000:07:00.0", 512 << 20)


@pytest.mark.parametrize("api", APIS[:-1])
def test_two_fermi_cards(routes, api):
    found = routes(**{api: {**FERMI, "cards": 2}})
    assert [route["pci"] for route in found] == ["0000:01:00.0", "0000:02:00.0"]
    assert all(route["compute_capability"] == "2.0" and "uuid" not in route for route in found)


@pytest.mark.parametrize("api", APIS)
def test_kernels_compute(portbench, tmp_path, api):
    # Lavapipe has tests of its own, and the other two run the same kernels.
    variants = {"vulkan": "gemm*baseline", APIS[0]: "*"}.get(api, "*baseline")
    variables = fake_drivers(tmp_path, **{api: {}})
    options = ["--backend", api, "--quick", "--variant", variants, "--json"]
    done = portbench("check", *options, PORTKERN_CACHE=tmp_path / "cache", **variables)
    (route,) = json.loads(done.stdout)["routes"]
    assert route["passed"] > 0
    assert route["failed"] == 0
    events = {event for _, _, event, _ in driver_log(tmp_path)}
    assert events >= {"load", "open", "compile", "allocate", "launch", "submit"}
    assert "misuse" not in events
