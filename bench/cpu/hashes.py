"""`portbench hash` on a cached file, beside the usual programs. Their starts are included."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from contest import Contest, random

FILE_MIB = 512
PEERS = {
    "blake3": ["b3sum"],
    "xxh64": ["xxhsum", "-H1"],
    "xxh128": ["xxhsum", "-H2"],
    "sha256": ["sha256sum"],
}


def contests(build: Path) -> Iterator[Contest]:
    with tempfile.NamedTemporaryFile() as file:
        for _ in range(FILE_MIB):
            file.write(random.bytes(1 << 20))
        file.flush()
        for algorithm, peer in PEERS.items():
            ours = [str(build / "portbench"), "hash", "--backend", "cpu", "-a", algorithm]
            runs = [
                partial(subprocess.check_output, [*command, file.name], stderr=subprocess.DEVNULL)
                for command in (ours, peer)
            ]
            if runs[0]() != runs[1]():
                sys.exit(f"{algorithm}: the digests differ")
            yield Contest(f"{algorithm}, {FILE_MIB} MiB", f"`{peer[0]}`", runs[0], runs[1])
