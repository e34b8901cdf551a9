"""The cases of selected attention, and of the layer around it. Inverting the choices is timed too.

The peers are the Triton kernels of Relaxed-System-Lab/Flash-Sparse-Attention and of
fla-org/flash-linear-attention. They run if they can be imported.
"""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import torch
from pavo import ops
from pavo._bench.cases import Case, Contender, Launch, normal
from torch import Tensor

_KV_HEADS, _SIZE, _BLOCK, _TOP = 8, 128, 64, 16
_SAMPLE = 256  # The last tokens, whose gradients depend on no others.


def random_choices(heads: int, tokens: int, device: str) -> Tensor:
    """Random earlier blocks in rising order, with the first, current and previous among them."""
    blocks = torch.arange(max(-(-tokens // _BLOCK), _TOP), device=device)
    own = torch.arange(tokens, device=device)[:, None] // _BLOCK
    chosen = []
    for _ in range(heads):
        scores = torch.rand(tokens, len(blocks), device=device)
        scores += (blocks == 0) | (blocks >= own - 1)
        best = scores.masked_fill_(blocks > own, -1).topk(_TOP).indices.sort().values
        chosen.append(best.masked_fill_(best > own, -1).int())
    return torch.stack(chosen)


def _both_passes(forward: Callable[..., Tensor]) -> Contender:
    def prepare(grad: Tensor, q: Tensor, k: Tensor, v: Tensor, *rest: Tensor) -> Launch:
        leaves = [x.detach().requires_grad_() for x in (q, k, v)]

        def launch() -> tuple[Tensor, ...]:
            o = forward(*leaves, *rest)
            return o.detach(), *torch.autograd.grad(o, leaves, grad)

        return launch

    return prepare


def _imported(module: str, name: str) -> Any:
    try:
        return getattr(importlib.import_module(module), name)
    except ImportError as error:
        raise RuntimeError(f"it cannot be imported ({error}); put it on PYTHONPATH") from error


def _like_fsa(function: Callable[[], Any]) -> Contender:
    return _both_passes(lambda q, k, v, chosen, cu: function()(q, k, v, chosen, _BLOCK, cu))


def _fla(q: Tensor, k: Tensor, v: Tensor, chosen: Tensor, cu: Tensor) -> Tensor:
    function = _imported("fla.ops.nsa.parallel", "ParallelNSAFunction")
    indices = chosen.transpose(0, 1)[None].contiguous()
    try:
        return function.apply(q[None], k[None], v[None], indices, _TOP, _BLOCK, _SIZE**-0.5, None)[
            0
        ]
    except Exception as error:
        raise RuntimeError(str(error)) from error


def _exact(
    grad: Tensor, q: Tensor, k: Tensor, v: Tensor, chosen: Tensor, cu: Tensor
) -> list[Tensor]:
    group, tokens = q.shape[1] // k.shape[1], torch.arange(len(q), device=q.device)
    is_seen = (chosen[-1, -_SAMPLE:, :, None] == tokens // _BLOCK).any(1)
    is_seen &= tokens <= tokens[-_SAMPLE:, None]

    def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        scores = q.transpose(0, 1) @ k[:, 0].T * _SIZE**-0.5
        return (scores.masked_fill(~is_seen, -torch.inf).softmax(-1) @ v[:, 0]).transpose(0, 1)

    operands = grad[-_SAMPLE:, -group:], q[-_SAMPLE:, -group:], k[:, -1:], v[:, -1:]
    return [x[-_SAMPLE:] for x in _both_passes(attend)(*(x.double() for x in operands))()]


def selected(tokens: int, group: int, kv_heads: int = _KV_HEADS) -> Case:
    def inputs(device: str) -> list[Tensor]:
        q, kv = (tokens, kv_heads * group, _SIZE), (tokens, kv_heads, _SIZE)
        cu = torch.tensor([0, tokens], dtype=torch.int32, device=device)
        return [*normal(device, q, q, kv, kv), random_choices(kv_heads, tokens, device), cu]

    fsa = functools.partial(
        _imported, "fsa.ops.FSA_topk_sparse_attention", "FSA_topk_sparse_attention"
    )
    nsa = functools.partial(_imported, "nsa_ref.ops.topk_sparse_attention", "topk_sparse_attention")
    peers = {"FSA": _like_fsa(fsa), "FSA's NSA reference": _like_fsa(nsa)}
    # Its backward pass does not compile for smaller groups.
    if group % 16 == 0:
        peers["flash-linear-attention"] = _both_passes(_fla)
    return Case(
        f"selected {tokens}, groups of {group}",
        "selected attention",
        flops=14 * tokens * kv_heads * group * _TOP * _BLOCK * _SIZE,
        bytes=8 * tokens * kv_heads * (group + 1) * _SIZE,
        inputs=inputs,
        ours=_like_fsa(lambda: ops.selected_attention),
        peers=peers,
        exact=_exact,
        part=lambda *outputs: [x[-_SAMPLE:, -(x.shape[1] // kv_heads) :] for x in outputs],
        graphs=False,
    )
