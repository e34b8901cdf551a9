"""What passes between the actors, and GRPO's advantages."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass
class Rollout:
    prompt: list[int]
    reply: list[int]
    log_probabilities: list[float]
    """Of the reply's tokens, under the weights that drew them."""
    text: str
    version: int
    """How many updates those weights had had."""
    reward: float = 0.0
    quality: float = 0.0
    tests: float = 0.0
    advantage: float = 0.0


def set_advantages(rollouts: Sequence[Rollout], group_size: int) -> None:
    """A rollout is judged against the others for its prompt, which lie beside it."""
    for start in range(0, len(rollouts), group_size):
        group = rollouts[start : start + group_size]
        rewards = [each.reward for each in group]
        mean, spread = statistics.fmean(rewards), statistics.stdev(rewards)
        for each in group:
            each.advantage = (each.reward - mean) / spread if spread > 1e-6 else 0.0
