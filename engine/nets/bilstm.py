"""The two small recurrent networks of BiLSTM-DP. Both see relative coordinates only."""

import torch
from torch import Tensor, nn


class Rebuilder(nn.Module):
    """Reads a trip's noised waypoints both ways, and bends the line between them at a few knots each."""

    FEATURES = 14
    KNOTS = 4
    """Knots a waypoint. A trip has one more, at its end."""

    def __init__(self, width: int = 48) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(self.FEATURES, width), nn.SiLU())
        self.lstm = nn.LSTM(width, width, num_layers=2, batch_first=True, bidirectional=True)
        self.head = nn.Sequential(
            nn.Linear(3 * width, 2 * width), nn.SiLU(), nn.Linear(2 * width, 2 * (self.KNOTS + 1))
        )

    def forward(self, waypoints: Tensor) -> Tensor:
        """(trips, k, FEATURES) to (trips, k * KNOTS + 1, 2) moves of the knots."""
        embedded = self.embed(waypoints)
        moves = self.head(torch.cat([embedded, self.lstm(embedded)[0]], dim=-1))
        moves = moves.unflatten(-1, (self.KNOTS + 1, 2))  # (trips, k, KNOTS + 1, 2)
        # Each waypoint's last knot is the next one's first: they settle on the mean.
        shared = (moves[:, :-1, -1:] + moves[:, 1:, :1]) / 2
        firsts = torch.cat([moves[:, :1, :1], shared], dim=1)
        return torch.cat(
            [torch.cat([firsts, moves[:, :, 1:-1]], dim=2).flatten(1, 2), moves[:, -1, -1:]], dim=1
        )


class Predictor(nn.Module):
    """Predicts a fix that it never sees: one LSTM runs up to it from the past, and one back from the future.

    With `sides=1` there is only the first, which is all that live data allows.
    """

    FEATURES = 7
    REACH = 4
    """Neighbours read on each side."""

    def __init__(self, sides: int = 2, width: int = 32) -> None:
        super().__init__()
        self.sides = sides
        self.lstms = nn.ModuleList(nn.LSTM(self.FEATURES, width, batch_first=True) for _ in range(sides))
        self.head = nn.Sequential(nn.Linear(sides * width, 2 * width), nn.SiLU(), nn.Linear(2 * width, 2))

    def forward(self, neighbours: Tensor) -> Tensor:
        """(fixes, sides, REACH, FEATURES), farthest first, to a (fixes, 2) move from the first guess."""
        states = [lstm(neighbours[:, side])[0][:, -1] for side, lstm in enumerate(self.lstms)]
        move: Tensor = self.head(torch.cat(states, dim=-1))
        return move
