"""`portbench run --list`, and cases of the user's own shapes."""

import json
from pathlib import Path

import pytest
from cards import on_cards

ON_CPU = ["run", "--json", "--backend=cpu"]


def results_of(portbench, *shapes, command=ON_CPU, **options):
    done = portbench(*command, *[f"--shape={shape}" for shape in shapes], **options)
    return json.loads(done.stdout)["results"]


def test_the_list_has_each_case_once_and_needs_no_driver(portbench):
    names = portbench("run", "--list", PORTKERN_BACKEND="cuda").stdout.splitlines()
    assert len(set(names)) == len(names)
    assert {"gemm.f16.square-4096", "conv.f32.go-small", "latency.launch"} <= set(names)
    assert json.loads(portbench("run", "--list", "--json").stdout) == {"format": 1, "cases": names}


def test_the_list_keeps_to_the_patterns_and_shapes(portbench):
    listed = portbench("run", "--list", "--case=memory.read*", "--shape=8,9,10,bf16").stdout
    assert listed.split() == ["memory.read", "memory.read-small", "gemm.bf16.8x9x10"]


@pytest.mark.parametrize(
    ("shape", "name", "operations"),
    [
        ("30,20,100", "gemm.f32.30x20x100", 30 * 20 * 100),
        ("1,1,1,f16", "gemm.f16.1x1x1", 1),
        ("200,300,1,f16,tt", "gemm.f16.200x300x1-tt", 200 * 300),
        ("3,500,2,f32,nn", "gemm.f32.3x500x2-nn", 3 * 500 * 2),
        ("33,17,65,i8,tn", "gemm.i8.33x17x65-tn", 33 * 17 * 65),
        ("33,17,65,f32-f16", "gemm.f32.33x17x65-f32-f16", 33 * 17 * 65),
        ("9,7,300,bf16-bf16-f32", "gemm.bf16.9x7x300-bf16-bf16-f32", 9 * 7 * 300),
        ("conv:2,8,9,9,4,3,3", "conv.f32.2x8x9x9x4x3x3", 2 * 81 * 4 * 72),
        ("conv:1,4,8,8,6,2,2,2,f16,nchw", "conv.f16.1x4x8x8x6x2x2x2-nchw", 25 * 6 * 16),
        ("conv:1,96,9,9,96,1,1,1,96,f16", "conv.f16.1x96x9x9x96x1x1x1x96", 81 * 96),
        (
            "conv:1,32,1,50,8,1,3,1,2,bf16-f32,unprepared",
            "conv.bf16.1x32x1x50x8x1x3x1x2-bf16-f32-unprepared",
            50 * 8 * 48,
        ),
    ],
)
def test_a_shape_is_verified_and_timed(portbench, shape, name, operations):
    [result] = results_of(portbench, shape)
    assert (result["case"], result["status"]) == (name, "ok")
    assert result["rate"] * result["seconds"] == pytest.approx(2 * operations / 1e9)
    assert result["unit"] == ("GOP/s" if "i8" in shape else "GFLOP/s")


def test_one_call_written_in_several_ways_is_one_case(portbench):
    ways = ["8,9,10", " 8, 9, 10, F32, NT ", "gemm:8,9,10,"]
    ways += ["conv:1,2,3,4,5,3,3", "CONV:1,2,3,4,5,3,3,1,1,f32,nhwc,prepared"]
    results = results_of(portbench, *ways, command=[*ON_CPU, "--case=memory.read-small"])
    names = ["memory.read-small", "gemm.f32.8x9x10", "conv.f32.1x2x3x4x5x3x3"]
    assert [result["case"] for result in results] == names


def test_a_shape_has_peers_and_goes_through_show_compare_and_the_page(portbench):
    portbench("run", "--backend=cpu", "--peers", "--shape=70,50,90", "-o", "a.json")
    [result] = json.loads(Path("a.json").read_text())["results"]
    assert result["openblas_seconds"] > 0
    assert "gemm.f32.70x50x90" in portbench("show", "a.json").stdout
    portbench("show", "a.json", "--html", "a.html")
    assert "70x50x90" in Path("a.html").read_text()
    slower = json.loads(Path("a.json").read_text())
    slower["results"][0].update(seconds=result["seconds"] * 100, rate=result["rate"] / 100)
    slower["results"][0]["spread"] = 0
    Path("b.json").write_text(json.dumps(slower))
    assert "gemm.f32.70x50x90" in portbench("compare", "a.json", "b.json", status=1).stdout


def test_a_shape_can_be_the_load_of_a_soak(portbench):
    report = json.loads(portbench(*ON_CPU, "--soak=1", "--shape=40,40,70").stdout)
    assert [card["case"] for card in report["soak"]["cards"]] == ["gemm.f32.40x40x70"]


@pytest.mark.parametrize("shape", ["50,60,70", "50,60,3"])
def test_wrong_output_of_a_shape_gets_no_time(portbench, tmp_path, shape):
    command = ["run", "--json", "--backend=opencl"]
    # After a sound run the record has the kernel's test, so only the benchmark can see the fault.
    results_of(portbench, shape, command=command, **on_cards(tmp_path, opencl={}))
    card = on_cards(tmp_path, opencl={"fault": "wrong-one", "kernel": "gemm", "after": 3})
    [result] = results_of(
        portbench, shape, command=command, status=1, **card, PORTKERN_VERIFY="off"
    )
    assert "instead of" in result["reason"]
    assert result["status"] == "wrong"
    assert "seconds" not in result


def test_a_processor_is_spared_a_long_shape(portbench):
    [result] = results_of(portbench, "conv:1,16,256,256,256,21,21")
    assert result["status"] == "skipped"
    assert "--full" in result["reason"]


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ("", "too few numbers for M,N,K"),
        ("4,4", "too few numbers"),
        ("4x4x4", "'4x4x4' is not a whole number"),
        ("4,0,4", "'0' is not a whole number from 1"),
        ("4,-4,4", "'-4' is not"),
        ("4,4,99999999999999999999999", "from 1 to 16777216"),
        ("4,4,4,4,5", "'5' cannot follow the numbers"),
        ("4,4,4,f64", "the words that can are f32, f16"),
        ("4,4,4,i8,fused", "needs floats"),
        ("4,4,4," + " " * 100, "more than 100 characters"),
        ("fft:4", "one of gemm, weights"),
        ("hash:4,4", "one of gemm, weights"),
        ("conv:1,2,3", "too few numbers for N,C,H,W,K,R,S"),
        ("conv:1,2,3,4,5,3,3,0", "'0' is not"),
        ("conv:1,4,8,8,6,3,3,1,4", "groups must divide"),
        ("16777216,16777216,16777216", "GiB of memory"),
        ("conv:" + "1048576," * 7, "GiB of memory"),
        ("conv:1,1,1024,1024,1,1023,1023", "products on the host"),
    ],
)
def test_a_bad_shape_is_refused_before_anything_is_done(portbench, shape, cause):
    done = portbench("run", "--shape=4,4,4", "--shape", shape, "-o", "a.json", status=2)
    assert f"--shape '{shape}'" in done.stderr
    assert cause in done.stderr
    assert not done.stdout
    assert not Path("a.json").exists()


def test_the_list_writes_no_report(portbench):
    assert "does not go with --list" in portbench("run", "--list", "-o", "a", status=2).stderr
