"""Runs katago_net in the current folder."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np

PROGRAM = Path(os.environ["PORTBENCH"]).parent / "katago_net"
OFF_BOARD = -10000
FILES = ["spatial.npy", "global.npy"]


def run(*arguments, status=0, before=None, **variables):
    done = subprocess.run(
        [PROGRAM, *map(str, arguments)],
        env={**os.environ, **variables},
        capture_output=True,
        preexec_fn=before,
        text=True,
        errors="replace",
        check=False,
    )
    assert done.returncode == status, done.stderr
    return done


def save_positions(boards, features):
    """Each board goes to the corner of the largest."""
    rows, columns = np.max([board.shape[1:] for board in boards], 0)
    spatial = np.zeros((len(boards), len(boards[0]), rows, columns), np.float32)
    for place, board in zip(spatial, boards, strict=True):
        place[:, : board.shape[1], : board.shape[2]] = board
    np.save(FILES[0], spatial)
    np.save(FILES[1], np.array(features, np.float32))


def answers_of(done):
    """With the points of each position's own board."""
    answers = json.loads(done.stdout)
    for answer, on_board in zip(answers, np.load(FILES[0])[:, 0], strict=True):
        on_board = on_board.ravel() == 1
        policy, ownership = np.array(answer["policy"]), np.array(answer["ownership"])
        assert (policy[:-1][~on_board] == OFF_BOARD).all()
        assert (ownership[~on_board] == 0).all()
        answer["policy"] = np.append(policy[:-1][on_board], policy[-1])
        answer["ownership"] = ownership[on_board]
    return answers
