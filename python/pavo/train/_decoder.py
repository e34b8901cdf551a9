"""Times the steps of a dense decoder in plain PyTorch, with random weights and no positions."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as functional
from torch.utils.checkpoint import checkpoint

_GROUP = 4  # Heads for each KV head.
_REPEATS = 5


@dataclass(frozen=True)
class Case:
    layers: int
    hidden: int
    batch: int
    tokens: int
    """In each sequence, or in each rollout's cache."""

    @property
    def head_size(self) -> int:
        return 128 if self.hidden % (128 * _GROUP) == 0 else 16

    @property
    def kv_heads(self) -> int:
        return self.hidden // (self.head_size * _GROUP)

    def config(self) -> dict[str, int]:
        return {
            "num_hidden_layers": self.layers,
            "hidden_size": self.hidden,
            "intermediate_size": 4 * self.hidden,
            "num_attention_heads": self.kv_heads * _GROUP,
            "num_key_value_heads": self.kv_heads,
            "vocab_size": 8 * self.hidden,
        }


class _Decoder:
    def __init__(self, case: Case, device: str) -> None:
        self.case = case
        self.dtype = torch.bfloat16 if device == "cuda" else torch.float32
        self.parameters: list[torch.Tensor] = []

        def matrix(rows: int, columns: int) -> torch.Tensor:
            weight = torch.randn(rows, columns, device=device, dtype=self.dtype) * columns**-0.5
            self.parameters.append(weight.requires_grad_())
            return weight

        hidden, config = case.hidden, case.config()
        inner, self.vocabulary = config["intermediate_size"], config["vocab_size"]
        mixed = hidden + 2 * hidden // _GROUP
        shapes = (mixed, hidden), (hidden, hidden), (2 * inner, hidden), (hidden, inner)
        self.layers = [[matrix(*shape) for shape in shapes] for _ in range(case.layers)]
        self.embedding, self.output = (matrix(self.vocabulary, hidden) for _ in range(2))

    def layer(self, x: torch.Tensor, weights: list[torch.Tensor], cache: Any) -> torch.Tensor:
        case, (mix, merge, widen, narrow) = self.case, weights
        heads = functional.linear(functional.rms_norm(x, [case.hidden]), mix)
        heads = heads.unflatten(-1, (-1, case.head_size)).transpose(1, 2)
        q, k, v = heads.split([case.kv_heads * _GROUP, case.kv_heads, case.kv_heads], 1)
        if cache is None:
            seen = functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
            seen = seen.transpose(1, 2)
        else:
            cache[0][:, :, -1:], cache[1][:, :, -1:] = k, v
            # A group's heads are the rows of one query, so that the cache is read once.
            rows = q.reshape(case.batch, case.kv_heads, _GROUP, case.head_size)
            seen = functional.scaled_dot_product_attention(rows, *cache)
        x = x + functional.linear(seen.reshape(x.shape), merge)
        gate, up = functional.linear(functional.rms_norm(x, [case.hidden]), widen).chunk(2, -1)
        return x + functional.linear(functional.silu(gate) * up, narrow)

    def logits(self, tokens: torch.Tensor, caches: list[Any]) -> torch.Tensor:
        x = functional.embedding(tokens, self.embedding)
        for weights, cache in zip(self.layers, caches, strict=True):
            if torch.is_grad_enabled():
                x = checkpoint(self.layer, x, weights, cache, use_reentrant=False)
            else:
                x = self.layer(x, weights, cache)
        return functional.linear(functional.rms_norm(x, [self.case.hidden]), self.output)


def _seconds(step: Callable[[], object], device: str, calls: int) -> float:
    times = []
    for _ in range(1 + _REPEATS):
        started = time.perf_counter()
        for _ in range(calls):
            step()
        if device == "cuda":
            torch.cuda.synchronize()
        times.append((time.perf_counter() - started) / calls)
    return statistics.median(times[1:])


def decode_seconds(case: Case, device: str) -> float:
    """From a CUDA graph, as engines do."""
    decoder = _Decoder(case, device)
    shape = 2, case.batch, case.kv_heads, case.tokens, case.head_size
    caches = [torch.randn(shape, device=device, dtype=decoder.dtype) for _ in range(case.layers)]
    tokens = torch.randint(decoder.vocabulary, (case.batch, 1), device=device)

    def step() -> None:
        with torch.no_grad():
            tokens.copy_(decoder.logits(tokens, caches).argmax(-1))

    step()
    if device != "cuda":
        return _seconds(step, device, 2)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return _seconds(graph.replay, device, 20)


def training_seconds(case: Case, device: str) -> float:
    """A pass for the old policy, one with recomputed activations, and Adam on f32 copies."""
    decoder = _Decoder(case, device)
    masters = [each.detach().to(torch.float32, copy=True) for each in decoder.parameters]
    optimizer = torch.optim.AdamW(masters, 1e-6, fused=True)
    tokens = torch.randint(decoder.vocabulary, (case.batch, case.tokens + 1), device=device)

    def loss() -> torch.Tensor:
        logits = decoder.logits(tokens[:, :-1], [None] * case.layers)
        return functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())

    def step() -> None:
        with torch.no_grad():
            loss()
        loss().backward()
        for master, parameter in zip(masters, decoder.parameters, strict=True):
            master.grad, parameter.grad = parameter.grad.float(), None
        optimizer.step()
        optimizer.zero_grad()
        for master, parameter in zip(masters, decoder.parameters, strict=True):
            parameter.data.copy_(master)

    return _seconds(step, device, 1)
