"""Recurrent layers and pooling. Sequences are (time, text, size), and padding never reaches a result."""

from typing import Literal

import torch
from torch import Tensor, fx, nn

Cell = Literal["lstm", "gru"]
Direction = Literal["forward", "reverse", "bidirectional"]


@fx.wrap
def count_up(counts: Tensor) -> Tensor:
    """0, 1, 2 and so on, as many as the largest count."""
    return torch.arange(int(counts.max()), dtype=torch.int32, device=counts.device)


def steps(lengths: Tensor) -> Tensor:
    """(time, 1)."""
    numbers: Tensor = count_up(lengths).unsqueeze(1)
    return numbers


def real_steps(lengths: Tensor) -> Tensor:
    """(time, text, 1): one for a word, zero for padding."""
    return (steps(lengths) < lengths).float().unsqueeze(2)


def last_state(states: Tensor, lengths: Tensor) -> Tensor:
    return (states * (steps(lengths) == lengths - 1).float().unsqueeze(2)).sum(0)


def maxima_and_means(states: Tensor, lengths: Tensor) -> Tensor:
    """Of states that are zero where padded. Floored at zero, the maximum is the same without padding."""
    return torch.cat([states.amax(0).relu(), states.sum(0) / lengths.float().unsqueeze(1)], dim=1)


class Recurrent(nn.Module):
    """One layer, whose states are zero where padded."""

    def __init__(
        self, input_size: int, hidden_size: int, direction: Direction = "forward", cell: Cell = "lstm"
    ) -> None:
        super().__init__()
        self.direction = direction
        # One-way layers, because packed sequences miss PyTorch's fast CPU kernels.
        names = {"forward": ["forwards"], "reverse": ["backwards"]}.get(direction, ["forwards", "backwards"])
        layer = nn.LSTM if cell == "lstm" else nn.GRU
        self.layers = nn.ModuleDict([(name, layer(input_size, hidden_size)) for name in names])  # type: ignore[arg-type]
        self.size = len(names) * hidden_size
        if cell == "lstm":
            # Forget gates start open, as in Keras, which the papers used.
            for each in self.layers.values():
                nn.init.ones_(each.get_parameter("bias_ih_l0")[hidden_size : 2 * hidden_size])

    def forward(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        time = torch.arange(len(inputs), device=inputs.device)[:, None]
        real = time < lengths
        mirrored = torch.where(real, lengths - 1 - time, time)[..., None]

        def mirror(sequence: Tensor) -> Tensor:
            return sequence.gather(0, mirrored.expand_as(sequence))

        states = [
            layer(inputs)[0] if name == "forwards" else mirror(layer(mirror(inputs))[0])
            for name, layer in self.layers.items()
        ]
        return torch.cat(states, dim=2) * real[..., None]


class SequenceDropout(nn.Module):
    """One mask a text: a mask per value would cost as much as the LSTM."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share = share

    def forward(self, sequence: Tensor) -> Tensor:
        if not self.training:
            return sequence
        return sequence * nn.functional.dropout(torch.ones_like(sequence[:1]), self.share)


class StackedLstm(nn.Module):
    """One-way layers with dropout after each. It gives the last layer's state at each text's end."""

    def __init__(self, input_size: int, hidden_sizes: tuple[int, ...], dropout: float) -> None:
        super().__init__()
        self.layers = nn.ModuleList(map(Recurrent, (input_size, *hidden_sizes), hidden_sizes))
        self.dropout = SequenceDropout(dropout)
        self.size = hidden_sizes[-1]

    def forward(self, sequence: Tensor, lengths: Tensor) -> Tensor:
        for layer in self.layers:
            sequence = self.dropout(layer(sequence, lengths))
        return last_state(sequence, lengths)
