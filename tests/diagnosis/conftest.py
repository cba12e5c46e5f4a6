import json
import os
import subprocess

import pytest
from host import Host


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path / "root")


@pytest.fixture
def show(tmp_path):
    """What `portbench show`, or another command that takes a report, prints."""

    def run(report, *options, command=(os.environ["PORTBENCH"], "show")):
        path = tmp_path / "report.json"
        path.write_text(json.dumps(report))
        done = subprocess.run([*command, path, *options], capture_output=True, check=False)
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout.decode()

    return run
