"""The actor that draws rollouts, with Transformers' `generate`."""

from typing import Any

import ray
import torch
import transformers
from pavo.train._loop import models
from pavo.train._loop.rollout import Rollout


class _Recorder:
    """A logits processor that keeps the probability of each drawn token, and not all the logits."""

    def __init__(self) -> None:
        self.columns: list[torch.Tensor] = []
        self._last: torch.Tensor | None = None

    def note(self, tokens: torch.Tensor) -> None:
        if self._last is not None:
            self.columns.append(self._last.gather(1, tokens[:, -1:]))

    def __call__(self, tokens: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        self.note(tokens)
        self._last = scores.float().log_softmax(-1)
        return scores


class Generator:
    def load(self, name: str, device: str) -> None:
        self._model, self._tokenizer = models.load(name, device, models.sampling_dtype(device))
        self._loaded: object = None
        ends = self._model.generation_config.eos_token_id
        self._ends = {*(ends if isinstance(ends, list) else [ends]), self._tokenizer.eos_token_id}
        self._ends.discard(None)
        # The model's own settings, such as top-p, would draw from another policy than is trained.
        self._model.generation_config = transformers.GenerationConfig(
            do_sample=True, top_k=0, eos_token_id=sorted(self._ends) or None, pad_token_id=0
        )

    def _encode(self, prompt: str | list[dict[str, str]]) -> list[int]:
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        if self._tokenizer.chat_template is None:
            return list(self._tokenizer.encode("\n".join(each["content"] for each in messages)))
        text = self._tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, tokenize=False
        )
        return list(self._tokenizer.encode(text, add_special_tokens=False))

    def generate(
        self, prompts: list[Any], most_tokens: int, seed: int, published: tuple[int, Any]
    ) -> list[Rollout]:
        """`published` is a version, and a reference to its weights."""
        version, weights = published
        if weights != self._loaded:
            models.unpack(ray.get(weights), self._model)
            self._loaded = weights
        encoded = [self._encode(prompt) for prompt in prompts]
        width = max(map(len, encoded))
        tokens = [[0] * (width - len(each)) + each for each in encoded]
        mask = [[0] * (width - len(each)) + [1] * len(each) for each in encoded]
        recorder = _Recorder()
        torch.manual_seed(seed)
        drawn = self._model.generate(
            torch.tensor(tokens, device=self._model.device),
            attention_mask=torch.tensor(mask, device=self._model.device),
            max_new_tokens=most_tokens,
            logits_processor=[recorder],
        )
        recorder.note(drawn)
        rows = drawn[:, width:].tolist(), torch.cat(recorder.columns, 1).tolist()
        rollouts = []
        for prompt, row, logarithms in zip(encoded, *rows, strict=True):
            length = next((i + 1 for i, token in enumerate(row) if token in self._ends), len(row))
            text = self._tokenizer.decode(row[:length], skip_special_tokens=True)
            rollouts.append(Rollout(prompt, row[:length], logarithms[:length], text, version))
        return rollouts
