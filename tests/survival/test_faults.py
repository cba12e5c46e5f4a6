"""Each fault of a driver, in each API: the program stays alive, with an answer or a status."""

import pytest
from conftest import APIS, NATIVE, cuda_only
from fake_drivers import FERMI

WORK = ("gemm", "conv", "hash")


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("crash-on-load", "crashed with signal 11"),
        ("exit-on-load", "exited with status 0"),
        ("crash-on-open", "crashed with signal 11"),
        ("abort-in-compile", "crashed with signal 6"),
        ("crash-in-launch", "crashed with signal 11"),
        ("wrong", "known-answer test"),
    ],
)
def test_a_broken_driver_never_enters_the_program_and_is_remembered(machine, api, fault, words):
    machine.install(**{api: {"fault": fault}})
    # AddressSanitizer would turn the signal into an exit.
    first = machine.run(*WORK, ASAN_OPTIONS="handle_segv=0")
    assert first.backends == ["cpu"] * 4
    assert machine.events("load")
    assert first.pid not in [pid for pid, _ in machine.events("load")]

    machine.clear_log()
    assert machine.run(*WORK).backends == ["cpu"] * 4
    (forced,) = machine.run(backend=api)
    assert forced.status == "unavailable"
    assert words in forced.error
    assert "portbench forget" in forced.error
    assert not machine.events("load")

    machine.install(**{api: {}}).portbench("forget")
    assert machine.run().backends == [api]


@pytest.mark.parametrize("api", NATIVE)
@pytest.mark.parametrize("fault", ["hang-on-load", "hang-on-open", "hang-in-compile", "hang"])
def test_a_hang_gets_two_strikes(machine, api, fault):
    machine.install(**{api: {"fault": fault}})
    for loaded in (True, True, False):
        machine.clear_log()
        assert machine.run("gemm", timeout=1).backends == ["cpu", "cpu"]
        assert bool(machine.events("load")) == loaded
    assert "hung" in machine.run(backend=api, timeout=1)[0].error


@pytest.mark.parametrize("fault", ["hang-on-load", "hang-on-open", "hang"])
def test_a_hang_in_vulkan(machine, fault):
    machine.install(vulkan={"fault": fault})
    assert "hung" in machine.run(backend="vulkan", timeout=2)[0].error


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    ("fault", "status"),
    [("busy", "device busy"), ("out-of-memory", "out of memory"), ("interrupt-on-load", "")],
)
def test_what_is_momentary_is_not_recorded(machine, api, fault, status):
    machine.install(**{api: {"fault": fault}})
    assert machine.run("gemm").backends == ["cpu", "cpu"]
    (forced,) = machine.run(backend=api)
    if not status:
        assert "interrupted" in forced.error
    elif api != "vulkan":  # which has no code for busy
        assert forced.status == status
    assert machine.install(**{api: {}}).run().backends == [api]


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("fault", ["flaky-start", "flaky-open"])
def test_a_driver_that_starts_one_time_in_three(machine, api, fault):
    machine.install(**{api: {"fault": fault}})
    for _ in range(3):
        assert machine.run("gemm", "hash", backend=api).backends == [api] * 3


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("fault", ["abort-in-compile", "fail-compile", "crash-in-launch", "wrong"])
def test_a_broken_variant_gives_way_to_the_next(machine, api, fault):
    machine.install(**{api: {"fault": fault, "kernel": "gemm_tiled"}})
    run = machine.run("gemm", "hash", backend=api)
    assert run.backends == [api] * 3
    assert run[1].variant == "gemm.f32.baseline"
    assert "will not use gemm.f32.32x32" in run.log
    tried = [pid for pid, (kernel,) in machine.events("compile") if "gemm_tiled" in kernel]
    assert tried
    assert run.pid not in tried

    machine.clear_log()
    assert machine.run("gemm", backend=f"{api},cpu")[1].variant == "gemm.f32.baseline"
    again = [kernel for _, (kernel,) in machine.events("compile") if "gemm_tiled" in kernel]
    # A user who forces the backend has mere refusals tried again.
    assert bool(again) == (fault == "fail-compile")
    route = machine.explain()[api]
    assert route["verdict"] == "ok"
    assert any("gemm.f32.32x32" in reason for reason in route["reasons"])


@pytest.mark.parametrize("api", APIS)
def test_a_broken_skinny_kernel_gives_way_to_a_tile(machine, api):
    machine.install(skinny=True, **{api: {"fault": "wrong", "kernel": "skinny"}})
    run = machine.run("gemm:1:40:100", backend=api)
    assert run.backends == [api] * 2
    assert "will not use gemm.f32.skinny-1" in run.log
    assert run[1].variant == "gemm.f32.32x32x16-4x4.nt"


@pytest.mark.parametrize("api", NATIVE)
def test_one_hang_in_a_compiler_spares_the_other_tuned_variants(machine, api):
    machine.install(**{api: {"fault": "hang-in-compile", "kernel": "gemm_tiled"}})
    assert machine.run("gemm", backend=api, timeout=1)[1].variant == "gemm.f32.baseline"
    assert len([1 for _, (kernel,) in machine.events("compile") if "gemm_tiled" in kernel]) == 1


@pytest.mark.parametrize("api", NATIVE)
def test_a_route_with_no_gemm_left_is_demoted(machine, api):
    machine.install(**{api: {"fault": "wrong", "kernel": "gemm"}}, vulkan={"vendor_id": 0x10DE})
    run = machine.run("gemm", "gemm-copy", "hash", backend=f"{api},cpu")
    assert [step.status for step in run] == ["ok", "ok", "wrong result", "ok"]
    assert [run[1].backend, run[3].backend] == ["cpu", api]
    assert "no gemm kernel works" in run[2].error
    assert machine.explain()[api]["verdict"] == "demoted"
    assert machine.run().backends == ["vulkan"]


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    ("step", "kernel"), [("gemm", "gemm_tiled"), ("conv", "conv_tiled"), ("hash", "xxh32")]
)
def test_a_result_that_goes_wrong_later_is_redone(machine, api, step, kernel):
    after = {"gemm": 2, "conv": 4, "hash": 4}[step]  # past the launches of its known-answer test
    machine.install(**{api: {"fault": "wrong", "kernel": kernel, "after": after}})
    run = machine.run(step, step, backend=f"{api},cpu")
    assert run.backends[0] == api
    assert "failed a spot check" in run.log
    assert any("spot check" in reason for reason in machine.explain()[api]["reasons"])


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    ("step", "kernel", "after"),
    [
        ("gemm-f16", "gemm_words", 3),  # its known-answer test makes two calls
        ("gemm-f16", "pack", 2),
        ("gemm-f16", "gemm_tiled", 2),
        ("gemm-f16", "finish", 2),
        ("gemm-f16:1:40:100", "skinny", 3),
    ],
)
def test_f16_that_goes_wrong_later_is_redone(machine, api, step, kernel, after):
    fault = {"fault": "wrong", "kernel": kernel, "after": after}
    machine.install(skinny=kernel == "skinny", **{api: fault})
    if after == 2:
        with (machine.folder / "small.ini").open("a") as rules:
            rules.write("[through-f32]\ndisable_kernel = gemm.f16.*\nreason = a test\n")
    run = machine.run(step, backend=f"{api},cpu")
    assert run.backends[0] == api
    assert run.pid in [pid for pid, (name,) in machine.events("fault") if kernel in name]
    assert "failed a spot check" in run.log


@pytest.mark.parametrize("api", NATIVE)
@pytest.mark.parametrize("step", ["gemm:150", "conv:48:30", "hash:999", "gemm-copy:150:150:150:0"])
def test_always_sees_one_wrong_element_in_any_call(machine, api, step):
    kernel = {"g": "gemm_tiled", "c": "conv_tiled", "h": "xxh32"}[step[0]]
    after = {"g": 6, "c": 7, "h": 8}[step[0]]
    machine.install(**{api: {"fault": "wrong-one", "kernel": kernel, "after": after}})
    run = machine.run(*[step] * 8, backend=f"{api},cpu", verify="always")
    assert run.backends[:5] == [api] * 5
    assert "failed a spot check" in run.log


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("step", ["gemm-copy", "gemm-wait", "gemm-fence"])
def test_a_queued_call_that_goes_wrong_is_reported(machine, api, step):
    machine.install(**{api: {"fault": "wrong", "kernel": "gemm_tiled", "after": 2}})
    _, failed = machine.run(f"{step}:24", backend=api)
    assert failed.status == "wrong result"
    assert "a queued call gave a wrong result" in failed.error


def test_with_checks_off_the_fault_goes_unseen(machine):
    machine.install(opencl={"fault": "wrong", "kernel": "gemm", "after": 2})
    out, _ = machine.start("gemm", backend="opencl", verify="off").communicate()
    assert "SILENTLY WRONG" in out


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(("fault", "words"), [("lose", ""), ("hang", "hung")])
def test_host_calls_outlive_a_lost_device(machine, api, fault, words):
    machine.install(**{api: {"fault": fault, "kernel": "gemm", "after": 3}})
    settings = {"timeout": 3 if api == "vulkan" else 1}
    steps = ("gemm", "gemm", "wait", "hash", "conv", "gemm-copy", "status")
    run = machine.run(*steps, backend=f"{api},cpu", **settings)
    assert [step.status for step in run] == ["ok"] * 6 + ["device lost"] * 2
    assert [step.backend for step in run[:6]] == [api, api] + ["cpu"] * 4
    assert "go on through cpu" in run.log

    # A forced backend is never replaced.
    machine.portbench("forget")
    forced = machine.run("gemm", "gemm", "gemm", backend=api, **settings)
    assert [step.status for step in forced[2:]] == ["device lost"] * 2
    assert words in forced[2].error


@pytest.mark.parametrize("api", APIS)
def test_queued_work_on_a_lost_device_fails(machine, api):
    machine.install(**{api: {"fault": "lose", "kernel": "gemm", "after": 2}})
    run = machine.run("gemm-wait", "gemm", "wait", backend=f"{api},cpu")
    assert [step.status for step in run] == ["ok", "device lost", "ok", "device lost"]


def test_auto_fails_over_to_the_next_api(machine):
    machine.install(vulkan={"fault": "lose", "kernel": "gemm", "after": 2}, opencl={})
    assert machine.run("gemm:300").backends == ["vulkan", "opencl"]


@pytest.mark.parametrize("api", APIS)
def test_a_half_written_c_is_not_read(machine, api):
    # Two known-answer tests download first. C has 4.6 MiB, which come in three parts or more.
    machine.install(**{api: {"fault": "lose-in-download", "after": 5}})
    assert machine.run("gemm:1100:1100:2", backend=f"{api},cpu").backends == [api, "cpu"]
    machine.portbench("forget")
    assert machine.run("gemm:1100:1100:2", backend=api)[1].status == "device lost"


@pytest.mark.parametrize("api", APIS)
def test_a_full_card(machine, api):
    # Vulkan's small buffers share their first allocation.
    machine.install(**{api: {"fault": "out-of-memory", "after": 2 if api == "vulkan" else 8}})
    run = machine.run(
        "gemm", "gemm:600:600:2", "gemm-copy:600:600:2", "status", backend=f"{api},cpu"
    )
    assert [step.status for step in run] == ["ok", "ok", "ok", "out of memory", "ok"]
    assert run[2].backend == "cpu"


@pytest.mark.parametrize("api", APIS)
def test_a_card_that_refuses_pinned_memory(machine, api):
    card = 0 if api == "vulkan" else 1
    machine.install(**{api: {"fault": "no-pinned", "cards": card + 1, "card": card}})
    for device in range(card + 1):
        run = machine.run(*WORK, "pinned", "gemm-wait", backend=api, device=device)
        assert run.backends == [api] * 6
        assert bool(machine.events("refuse")) == (device == card)


@pytest.mark.parametrize("api", APIS)
def test_a_card_with_next_to_no_memory(machine, api):
    (forced,) = machine.install(**{api: {"memory": "16K"}}).run(backend=api)
    assert forced.status == "unsupported"
    assert "16384 bytes" in forced.error


@cuda_only
@pytest.mark.parametrize("call", ["cuInit", "cuModuleLoadData", "cuLaunchKernel"])
@pytest.mark.parametrize("code", [209, 222, 801])
def test_cuda_errors_move_to_another_backend_and_say_why(machine, api, call, code):
    machine.install(**{api: {"fault": "error", "call": call, "code": code}}, opencl={})
    assert machine.run("gemm-wait").backends == ["opencl", "opencl"]
    assert f"({code})" in machine.portbench("explain")
    (forced,) = machine.run(backend=api)
    assert forced.status != "ok"
    assert f"{call} failed" in forced.error


@cuda_only
@pytest.mark.parametrize(
    "card",
    [
        FERMI,
        {"name": "Tesla K80", "capability": "3.7", "level": "11.4", "driver": "470.86"},
        {"name": "GeForce GTX 1080", "capability": "6.1"},
        {"name": "GeForce RTX 3090", "level": "11.1", "driver": "455.45"},
    ],
)
def test_old_cards_and_drivers_load_the_old_ptx(machine, api, card):
    assert machine.install(**{api: card}).run(*WORK, backend=api).backends == [api] * 4
    assert ["ptx", "3.2", "sm_20"] in [image for _, image in machine.events("module")]


@cuda_only
def test_fermi_prefers_opencl(machine, api):
    assert machine.install(**{api: FERMI}, opencl=FERMI).run("gemm-wait").backends == ["opencl"] * 2


@cuda_only
def test_a_card_that_admits_one_process(machine, api):
    machine.install(**{api: {"fault": "exclusive"}})
    run = machine.run("--require-helper", "gemm", "hash", "second-context", backend=api)
    assert (run.backends, run.log) == ([api] * 4, "")

    machine.portbench("forget")
    run = machine.run("gemm", "hash", backend=api, isolate="off")
    assert run.backends == [api] * 3
    assert run.log.count("is probed inside this process") == 1
    strict = machine.run("--require-helper", "conv", backend=api, isolate="off")
    assert [step.status for step in strict] == ["ok", "unavailable"]
