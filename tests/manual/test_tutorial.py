"""docs/tutorial.md, on the library in the build folder."""

import os
from pathlib import Path

from tutorials import DOCS, read_page, save_files, type_commands


def test_every_command_prints_what_the_page_shows(tmp_path):
    (tmp_path / "src").symlink_to(DOCS.parent / "src")
    (tmp_path / "build").symlink_to(Path(os.environ["PORTBENCH"]).parent)
    files, commands = read_page("tutorial.md")
    save_files(files, tmp_path)
    type_commands(commands, tmp_path)
    assert {f"./{Path(name).stem}" for name in files} <= {command for command, _ in commands}
