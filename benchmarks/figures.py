"""One measurement, and how it stands against its targets."""

from collections.abc import Iterable
from typing import NamedTuple


class Target(NamedTuple):
    """What the product must reach, and what it aims for."""

    must: float
    aim: float | None = None
    at_most: bool = False


class Figure(NamedTuple):
    name: str
    value: float
    unit: str
    target: Target | None = None
    detail: str = ""

    @property
    def verdict(self) -> str:
        if not self.target:
            return ""
        must, aim, at_most = self.target
        sign = -1 if at_most else 1
        if sign * self.value < sign * must:
            return "MISSED"
        if aim is None:
            return "met"
        return "aim met" if sign * self.value >= sign * aim else "must met, short of aim"

    def as_json(self) -> dict[str, object]:
        return self._asdict() | {"target": self.target and self.target._asdict(), "verdict": self.verdict}


def table(figures: Iterable[Figure]) -> str:
    lines = ["| What | Measured | Must | Aim | Verdict | Detail |", "|---|--:|--:|--:|---|---|"]
    lines += map(row, figures)
    return "\n".join(lines)


def row(figure: Figure) -> str:
    must, aim = figure.target[:2] if figure.target else (None, None)
    amounts = [_amount(value, figure.unit) for value in (figure.value, must, aim)]
    return f"| {' | '.join([figure.name, *amounts, figure.verdict, figure.detail])} |"


def _amount(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return number + unit if unit in ("x", "%") else f"{number} {unit}"
