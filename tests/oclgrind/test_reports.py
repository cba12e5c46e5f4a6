"""When Oclgrind's check for uninitialised values is right, on the kernels of small_programs.c."""

import os
import subprocess

import pytest

WRITTEN = "Uninitialized value written to global memory"
EXACT = {"LD_PRELOAD": os.environ["EXACT"]}


def said(program, options="-cl-opt-disable", survives=True, **variables):
    own = {"OCLGRIND_UNINITIALIZED": "1", "OCLGRIND_BUILD_OPTIONS": options}
    command = [os.environ["SMALL_PROGRAMS"], program]
    environment = {**os.environ, "LD_PRELOAD": os.environ["PLAIN"], **own, **variables}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=survives)
    return done.stderr


@pytest.mark.parametrize("program", ["two_writes", "write_at_offset", "written_by_kernel"])
def test_a_write_to_part_of_a_buffer_is_a_false_alarm_without_exact_writes(program):
    assert WRITTEN in said(program)
    assert said(program, **EXACT) == ""


@pytest.mark.parametrize("program", ["unwritten_copy", "unwritten_after_release"])
def test_a_fault_is_missed_without_exact_writes(program):
    assert said(program) == ""
    assert WRITTEN in said(program, **EXACT)


@pytest.mark.parametrize("program", ["unwritten", "unwritten_local"])
def test_a_fault_is_seen(program):
    assert WRITTEN in said(program, **EXACT)


@pytest.mark.parametrize(
    ("program", "words"), [("masked", WRITTEN), ("shifted_out", "Controlflow depends")]
)
def test_bytes_that_are_dropped_are_a_false_alarm_without_whole_vectors(program, words):
    assert words in said(program, **EXACT)
    assert said(program, **EXACT, WHOLE_VECTORS="1") == ""


def test_whole_vectors_still_show_a_vector_that_is_unwritten():
    assert WRITTEN in said("unwritten_vector", **EXACT, WHOLE_VECTORS="1")


def test_optimised_code_cannot_be_checked():
    """The optimiser turns shifts into masks, and makes intrinsics that Oclgrind 21.10 lacks."""
    for program, words in ("shifted", WRITTEN), ("rotation", "llvm.fshl"):
        assert words in said(program, "", survives=False, **EXACT)
        assert said(program, **EXACT) == ""
