"""The one training loop: epochs, early stopping, and a checkpoint to resume from."""

import copy
import logging
import math
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Protocol

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track
from torch import Tensor, nn

from moodwatch.errors import MoodwatchError

EVALUATION_BATCH_TOKENS = 4_096
_WARM_UP_SHARE = 0.03

log = logging.getLogger(__name__)


class Epoch(msgspec.Struct):
    train_loss: float
    dev_loss: float
    dev_accuracy: float


class Schedule(Protocol):
    @property
    def seed(self) -> int: ...
    @property
    def epochs(self) -> int: ...
    @property
    def patience_epochs(self) -> int: ...
    @property
    def learning_rate(self) -> float: ...


class Task(ABC):
    """What a network is to learn, and from which rows."""

    def __init__(self, network: nn.Module, device: str) -> None:
        self.network, self.device = network.to(device), device
        # Emulated bfloat16 is several times slower than float32.
        self._bfloat16 = device == "cpu" and torch.cpu._is_avx512_bf16_supported()

    @abstractmethod
    def batches(self, random: np.random.Generator) -> list[NDArray[np.int64]]:
        """The row numbers of each step of an epoch."""

    @abstractmethod
    def learn(self, rows: NDArray[np.int64], random: np.random.Generator) -> Tensor:
        """Leave the rows' gradients on the weights, and return their part of the epoch's mean loss."""

    @abstractmethod
    def evaluate(self) -> tuple[float, float]:
        """Loss and accuracy on the dev rows."""

    @abstractmethod
    def weight_decay(self, name: str) -> float:
        """For the network's weight of this name."""

    def merit(self, epoch: Epoch) -> tuple[float, ...]:
        """The epoch with the most is kept."""
        return (-epoch.dev_loss,)

    def tensor(self, array: NDArray[np.generic]) -> Tensor:
        return torch.from_numpy(array).to(self.device, non_blocking=True)

    def low_precision(self) -> torch.autocast:
        return torch.autocast(self.device, torch.bfloat16, enabled=self._bfloat16)


class Trainer:
    def __init__(self, task: Task, schedule: Schedule) -> None:
        self._task, self._schedule, self._network = task, schedule, task.network
        by_decay: dict[float, list[Tensor]] = {}
        for name, weight in task.network.named_parameters():
            if weight.requires_grad:
                by_decay.setdefault(task.weight_decay(name), []).append(weight)
        groups = [{"params": weights, "weight_decay": decay} for decay, weights in by_decay.items()]
        self._optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)

    def fit(self, checkpoint: Path) -> list[Epoch]:
        """Train, continuing from `checkpoint` if it exists, and leave the network at its best epoch."""
        history: list[Epoch] = []
        best = copy.deepcopy(self._network.state_dict())
        if checkpoint.exists():
            state = torch.load(checkpoint, map_location=self._task.device)
            self._network.load_state_dict(state["network"])
            self._optimizer.load_state_dict(state["optimizer"])
            best, history = state["best"], msgspec.convert(state["history"], list[Epoch])
            log.info("resuming after epoch %d", len(history))

        while (
            len(history) < self._schedule.epochs
            and self._stale_epochs(history) < self._schedule.patience_epochs
        ):
            epoch = Epoch(self._train_epoch(len(history)), *self._task.evaluate())
            if not math.isfinite(epoch.train_loss + epoch.dev_loss):
                raise MoodwatchError("training diverged: its loss is not a number. Lower --learning-rate")
            history.append(epoch)
            log.info(
                "epoch %d: train loss %.4f, dev loss %.4f, dev accuracy %.4f",
                *(len(history), epoch.train_loss, epoch.dev_loss, epoch.dev_accuracy),
            )
            if self._stale_epochs(history) == 0:
                best = copy.deepcopy(self._network.state_dict())
            state = {
                "network": self._network.state_dict(),
                "optimizer": self._optimizer.state_dict(),
                "best": best,
                "history": msgspec.to_builtins(history),
            }
            torch.save(state, checkpoint.with_suffix(".partial"))
            checkpoint.with_suffix(".partial").replace(checkpoint)
        self._network.load_state_dict(best)
        self._network.cpu().eval()
        return history

    def _train_epoch(self, epoch: int) -> float:
        # Seeded by epoch, so that a resumed run ends where an unbroken one would.
        random = np.random.default_rng([self._schedule.seed, epoch])
        torch.manual_seed(int(random.integers(2**31)))
        self._network.train()
        batches = self._task.batches(random)
        console = Console(stderr=True)
        # Summed on the device, since reading a number back makes a GPU wait.
        loss = torch.zeros((), device=self._task.device)
        for step, rows in enumerate(
            track(batches, f"epoch {epoch + 1}", console=console, transient=True)
            if console.is_terminal
            else batches
        ):
            done = (epoch + (step + 0.5) / len(batches)) / self._schedule.epochs
            for group in self._optimizer.param_groups:
                group["lr"] = self._schedule.learning_rate * min(done / _WARM_UP_SHARE, 1 - done)
            self._optimizer.zero_grad()
            loss += self._task.learn(rows, random).detach()
            nn.utils.clip_grad_norm_(self._network.parameters(), 1.0)
            self._optimizer.step()
        return loss.item()

    def _stale_epochs(self, history: list[Epoch]) -> int:
        merits = [self._task.merit(epoch) for epoch in history]
        return len(merits) - 1 - merits.index(max(merits)) if merits else 0


def torch_device(device: str) -> str:
    if device == "cuda" and not torch.cuda.is_available():
        raise MoodwatchError("device is cuda, but PyTorch finds no usable GPU; use --device cpu")
    return "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"
