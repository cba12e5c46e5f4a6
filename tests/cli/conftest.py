"""Runs the portbench that PORTBENCH names, in a folder of the test's own."""

import os
import subprocess

import pytest


@pytest.fixture
def portbench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, stdin=b"", **variables):
        done = subprocess.run(
            [os.environ["PORTBENCH"], *map(str, arguments)],
            input=stdin,
            capture_output=True,
            env={**os.environ, **{name: str(value) for name, value in variables.items()}},
            check=False,
        )
        done.stdout = done.stdout.decode(errors="surrogateescape")
        done.stderr = done.stderr.decode()
        assert done.returncode == status, done.stderr
        return done

    return run
