"""KataGo itself: the positions of games that it plays, and what its network says of them."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

SETTINGS = {
    "logAllGTPCommunication": "false",
    "logSearchInfo": "false",
    "logToStderr": "false",
    "numSearchThreads": 1,
    "numEigenThreadsPerModel": 1,
    "maxVisits": 2,
    "allowResignation": "false",
    "resignThreshold": -1,
    "searchRandSeed": 1,
    "nnRandomize": "false",
    "nnCacheSizePowerOfTwo": 10,
    "nnMutexPoolSizePowerOfTwo": 6,
    "rootPolicyOptimism": 0,
    "policyOptimism": 0,
    "useFP16": "false",
}
# Columns, rows, rules, and how many moves are played.
GAMES = [
    (19, 19, "japanese", 220),
    (9, 9, "chinese", 40),
    (13, 13, "tromp-taylor", 90),
    (19, 19, "aga", 120),
    (15, 10, "korean", 70),
]


@dataclass
class Position:
    game: Path
    rules: str
    moves: int
    spatial: np.ndarray  # (features, rows, columns)
    features: np.ndarray


class Engine:
    def __init__(self, program, folder):
        self.program, self.folder = program, folder
        self.settings = folder / "engine.cfg"
        self.settings.write_text("".join(f"{key} = {value}\n" for key, value in SETTINGS.items()))

    def run(self, command, model, rules, *arguments, lines=()):
        options = ["-model", model, "-config", self.settings, "-override-config", f"rules={rules}"]
        done = subprocess.run(
            [self.program, command, *map(str, [*arguments, *options])],
            input="".join(f"{line}\n" for line in lines),
            capture_output=True,
            text=True,
            cwd=self.folder,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        assert not any(line.startswith("?") for line in done.stdout.splitlines()), done.stdout
        return done.stdout

    def play(self, model, count, share=1):
        """Positions from all the games in turn. Only that share of each game is played."""
        positions = []
        for number, (columns, rows, rules, length) in enumerate(GAMES[:count]):
            game, length = self.folder / f"{number}.sgf", int(length * share)
            moves = [f"genmove {'bw'[i % 2]}" for i in range(length)]
            lines = [f"rectangular_boardsize {columns} {rows}", *moves, f"printsgf {game.name}"]
            self.run("gtp", model, rules, lines=lines)
            wanted = len(range(number, count, len(GAMES)))
            for i in range(wanted):
                moves = (length - number) * (i + 1) // wanted
                dump = self.folder / "inputs.npz"
                self.run("evalsgf", model, rules, game, "-m", moves, "-dump-npz-input-to", dump)
                with np.load(dump) as inputs:
                    # The engine gives the two extents in the wrong order.
                    spatial = inputs["binaryInputNCHW"].reshape(-1, rows, columns)
                    features = inputs["globalInputNC"][0]
                positions.append(Position(game, rules, moves, spatial, features))
        return positions

    def evaluate(self, model, positions):
        """For the player to move. The policy has probabilities, and NaN for an illegal move."""
        lines = []
        for p in positions:
            lines += [f"kata-set-rules {p.rules}", f"loadsgf {p.game.name} {p.moves + 1}"]
            lines += ["kata-raw-nn 0"]
        answers = self.run("gtp", model, "chinese", lines=lines).split("= symmetry 0")[1:]
        return [read_answer(text.split(), p) for text, p in zip(answers, positions, strict=True)]


def read_answer(words, position):
    def numbers(key, count=1):
        start = words.index(key) + 1
        return np.array(words[start : start + count], float)

    points, for_white = position.spatial[0].size, position.moves % 2
    sign = 1 if for_white else -1
    return {
        "policy": np.concatenate([numbers("policy", points), numbers("policyPass")]),
        "win": numbers("whiteWin" if for_white else "whiteLoss")[0],
        "loss": numbers("whiteLoss" if for_white else "whiteWin")[0],
        "lead": sign * numbers("whiteLead")[0],
        "ownership": sign * numbers("whiteOwnership", points),
    }
