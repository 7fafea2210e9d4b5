"""Attention that pools groups of steps, and attention between a text's words."""

from torch import Tensor, nn

from moodwatch.training.recipes.sequences import real_steps, steps

# Added to a score, it makes the weight exactly zero.
_SHUT_OUT = 1e4


def membership(groups: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """From each step's group number, (text, group, time) with a one for each member; and the group counts."""
    real = real_steps(lengths)
    counts = (groups.float() * real.sum(2)).amax(0).int() + 1
    members = (groups.permute(1, 0).unsqueeze(1) == steps(counts)).float()
    return members * real.permute(1, 2, 0), counts


def weighted_sums(weights: Tensor, sequence: Tensor) -> Tensor:
    """(group, text, size), from weights (text, group, time)."""
    return (weights @ sequence.permute(1, 0, 2)).permute(1, 0, 2)


def shares(members: Tensor) -> Tensor:
    """Weights that take each group's mean. An empty group's is zero."""
    return members / members.sum(2).clamp(min=1.0).unsqueeze(2)


class GroupAttention(nn.Module):
    """Additive attention within each group of steps. `hints` are facts about each step that it may heed."""

    def __init__(self, size: int, hints: int = 0) -> None:
        super().__init__()
        self.keys, self.query = nn.Linear(size, size), nn.Linear(size, 1)
        self.prior = nn.Linear(hints, 1) if hints else None
        if self.prior:
            nn.init.ones_(self.prior.weight)

    def forward(self, states: Tensor, members: Tensor, hints: Tensor | None = None) -> Tensor:
        """The weights (text, group, time)."""
        scores: Tensor = self.query(self.keys(states).tanh())
        if self.prior:
            scores = scores + self.prior(hints)
        return (scores.float().permute(1, 2, 0) + (members - 1.0) * _SHUT_OUT).softmax(2) * members


class SelfAttention(nn.Module):
    """Multi-head attention, with a residual connection and layer normalisation."""

    def __init__(self, size: int, heads: int) -> None:
        super().__init__()
        self.queries, self.keys, self.values, self.output = (nn.Linear(size, size) for _ in range(4))
        self.norm = nn.LayerNorm(size)
        self.head_shape = (heads, size // heads)

    def forward(self, sequence: Tensor, lengths: Tensor) -> Tensor:
        queries, keys, values = (  # (text, head, time, size)
            layer(sequence).unflatten(2, self.head_shape).permute(1, 2, 0, 3)
            for layer in (self.queries, self.keys, self.values)
        )
        padding = (real_steps(lengths).permute(1, 2, 0).unsqueeze(1) - 1.0) * _SHUT_OUT
        weights = (queries @ keys.permute(0, 1, 3, 2) / self.head_shape[1] ** 0.5 + padding).softmax(3)
        attended: Tensor = self.norm(
            sequence + self.output((weights @ values).permute(2, 0, 1, 3).flatten(2))
        )
        return attended
