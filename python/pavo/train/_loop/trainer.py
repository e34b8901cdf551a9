"""The actor that updates the policy. Several of them share a batch and sum their gradients."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import ray
import torch
import torch.distributed as distributed
from pavo.train._loop import models
from pavo.train._loop.checkpoints import OPTIMIZER_FILE
from pavo.train._loop.rollout import Rollout

_MOST_WEIGHT = 2.0
_MOST_GRADIENT_NORM = 1.0
_MICROBATCH_TOKENS = 1024
_PATIENCE = timedelta(minutes=30)


def policy_loss(now: torch.Tensor, then: torch.Tensor, advantage: float) -> torch.Tensor:
    """For one reply, from its tokens' log-probabilities now and when they were drawn.

    This is the decoupled objective of AReaL. A batch makes one update, so the proximal policy is
    the present one and PPO's clip has nothing to do. What remains is a capped importance weight.
    """
    weights = (now.detach() - then).exp().clamp(max=_MOST_WEIGHT)
    return -advantage * (weights * now).sum()


def _microbatches(rollouts: list[Rollout]) -> Iterator[list[Rollout]]:
    left = sorted(rollouts, key=lambda each: -len(each.prompt) - len(each.reply))
    while left:
        count = max(1, _MICROBATCH_TOKENS // (len(left[0].prompt) + len(left[0].reply)))
        yield left[:count]
        left = left[count:]


class Trainer:
    def load(self, name: str, device: str, learning_rate: float, checkpoint: Path | None) -> None:
        self._device = device
        self._model, self._tokenizer = models.load(str(checkpoint or name), device, torch.float32)
        self._optimizer = torch.optim.AdamW(self._model.parameters(), weight_decay=0, fused=True)
        if checkpoint:
            self._optimizer.load_state_dict(torch.load(checkpoint / OPTIMIZER_FILE, "cpu"))
        self._optimizer.param_groups[0]["lr"] = learning_rate

    def host(self) -> tuple[str, int]:
        """Opens the place where the trainers meet."""
        address = ray.util.get_node_ip_address()
        self._store = distributed.TCPStore(address, 0, is_master=True, wait_for_workers=False)
        return address, self._store.port

    def join(self, meeting: tuple[str, int], rank: int, count: int) -> None:
        store = self._store if rank == 0 else distributed.TCPStore(*meeting, timeout=_PATIENCE)
        backend = "nccl" if self._device == "cuda" else "gloo"
        distributed.init_process_group(
            backend, store=store, rank=rank, world_size=count, timeout=_PATIENCE
        )

    def log_probabilities(self, rollouts: list[Rollout]) -> list[torch.Tensor]:
        rows = [torch.tensor((each.prompt + each.reply)[:-1]) for each in rollouts]
        # The padding comes last, where causal attention keeps it from the rest.
        tokens = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).to(self._device)
        first = min(len(each.prompt) for each in rollouts) - 1
        with torch.autocast("cuda", torch.bfloat16, enabled=self._device == "cuda"):
            kept = tokens.shape[1] - first
            logits = self._model(tokens, use_cache=False, logits_to_keep=kept).logits[:, -kept:]
        return [
            -torch.nn.functional.cross_entropy(
                row[len(each.prompt) - 1 - first :][: len(each.reply)].float(),
                torch.tensor(each.reply, device=self._device),
                reduction="none",
            )
            for each, row in zip(rollouts, logits, strict=True)
        ]

    def update(self, rollouts: list[Rollout], batch_tokens: int) -> float:
        """Returns the gradient's norm. `rollouts` is this trainer's share of the batch."""
        for microbatch in _microbatches(rollouts):
            losses = [
                policy_loss(now, now.new_tensor(each.log_probabilities), each.advantage)
                for each, now in zip(microbatch, self.log_probabilities(microbatch), strict=True)
            ]
            (torch.stack(losses).sum() / batch_tokens).backward()
        parameters = list(self._model.parameters())
        for parameter in parameters:
            if parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)
            if distributed.is_initialized():
                distributed.all_reduce(parameter.grad)
        norm = torch.nn.utils.clip_grad_norm_(
            parameters, _MOST_GRADIENT_NORM, error_if_nonfinite=True
        )
        self._optimizer.step()
        self._optimizer.zero_grad()
        return float(norm)

    def weights(self) -> models.Weights:
        return models.pack(self._model, models.sampling_dtype(self._device))

    def save(self, folder: Path) -> None:
        self._model.save_pretrained(folder)
        self._tokenizer.save_pretrained(folder)
        torch.save(self._optimizer.state_dict(), folder / OPTIMIZER_FILE)
