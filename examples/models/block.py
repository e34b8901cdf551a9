"""A PyTorch model for `pavo optimize examples/models/block.py --dtype bf16 -o fast.py`."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(8, channels, 3, padding=1)
        self.norm = nn.BatchNorm2d(channels)
        self.head = nn.Linear(channels, classes)

    def forward(self, x: torch.Tensor, temperature: float = 2.0) -> torch.Tensor:
        features = self.norm(self.conv(x)).relu().mean((2, 3))
        return (self.head(features) / temperature).softmax(-1)


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(4, 8, 6, 20)]


def get_init_inputs() -> list[int]:
    return [16, 10]
