import functools
import itertools

import pavo as pv
import pytest
import torch
from checks import assert_matches, normal
from pavo import ops
from pavo.ops import _selected_launches
from references import selected_attention as reference

ORDERS = pytest.mark.parametrize("order", ["query", "key"])


def problem(lengths, heads, group, size, block, top, device, scale=1.0, dtype=torch.bfloat16):
    """The choices are in no order, with gaps, repeats, and blocks in the future or past the end."""
    tokens = sum(lengths)
    q = normal(tokens, heads * group, size, device=device, dtype=dtype, scale=scale)
    k, v = (normal(tokens, heads, size, device=device, dtype=dtype) for _ in range(2))
    own = torch.cat([torch.arange(n) for n in lengths]) // block
    chosen = (torch.rand(heads, tokens, top) * (own[:, None] + 2.5) - 0.5).floor().int()
    cu = torch.tensor([0, *itertools.accumulate(lengths)], dtype=torch.int32)
    return q, k, v, chosen.to(device), block, cu.to(device)


def check(inputs, order, **options):
    ours = functools.partial(ops.selected_attention, order=order, **options)
    assert_matches(ours, functools.partial(reference, **options), *inputs, gradients=True)


@ORDERS
@pytest.mark.parametrize(
    "shape",
    [([70, 0, 1, 33], 2, 3, 64, 32, 2), ([150], 1, 1, 128, 64, 2), ([5, 110], 1, 2, 40, 80, 1)],
    ids=str,
)
def test_matches_float64(shape, order, device):
    check(problem(*shape, device), order)


@ORDERS
@pytest.mark.parametrize(
    "shape",
    [
        ([3000, 1, 0, 700, 1300], 2, 4, 128, 64, 16),
        ([900, 300], 1, 70, 128, 64, 4),
        ([2000, 77], 3, 5, 64, 32, 9),
        ([1500, 600], 2, 17, 256, 128, 3),
        ([2100, 255], 1, 2, 128, 256, 4),
        ([17000], 1, 1, 128, 64, 5),
    ],
    ids=str,
)
def test_long_sequences_match_float64(shape, order, gpu):
    check(problem(*shape, gpu), order)


@ORDERS
def test_large_logits(order, device):
    check(problem([40, 50], 1, 2, 64, 32, 2, device, scale=30), order, softmax_scale=1.0)


@ORDERS
def test_half_precision_and_a_negative_scale(order, gpu):
    check(problem([300], 2, 2, 64, 64, 3, gpu, dtype=torch.float16), order, softmax_scale=-0.1)


@pytest.mark.parametrize("fitting", [2, 7])
def test_heads_in_chunks(fitting, device, monkeypatch):
    monkeypatch.setattr(_selected_launches.Problem, "scratch_bytes", lambda *_, **__: 1 << 20)
    monkeypatch.setattr(_selected_launches, "SCRATCH_BYTES", fitting << 20)
    check(problem([40], 3, 3, 64, 32, 2, device), "key")


@ORDERS
def test_keys_that_nobody_sees_may_hold_anything(order, device):
    q, k, v, chosen, block, cu = problem([100], 1, 1, 64, 32, 2, device)
    chosen[chosen == 1] = -1
    expected = ops.selected_attention(q, k, v, chosen, block, cu, order=order)
    k[32:64], v[32:64] = torch.nan, torch.nan
    assert torch.equal(ops.selected_attention(q, k, v, chosen, block, cu, order=order), expected)


@ORDERS
def test_graph_follows_new_choices_and_repeats_exactly(order, gpu):
    q, k, v, chosen, block, cu = problem([3000, 1000], 2, 2, 128, 64, 8, gpu)

    def both_passes():
        leaves = [x.detach().requires_grad_() for x in (q, k, v)]
        o = ops.selected_attention(*leaves, chosen, block, cu, order=order)
        return o, *torch.autograd.grad(o, leaves, q)

    both_passes()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        captured = both_passes()
    chosen.copy_(chosen.flip(1))
    cu[1] = 123
    graph.replay()
    assert all(map(torch.equal, captured, both_passes()))


def test_no_choices_give_zeros():
    q, *rest = problem([5], 1, 1, 64, 32, 0, "cpu")
    assert torch.equal(ops.selected_attention(q, *rest), torch.zeros_like(q))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda a: {"block_size": 24}, "`block_size` must be a multiple of 16 from 32 to 256"),
        (lambda a: {"topk_idx": a["topk_idx"].long()}, "`topk_idx` must be torch.int32"),
        (lambda a: {"topk_idx": a["topk_idx"].transpose(0, 1)}, r"must have shape \(2, 5, 1\)"),
        (lambda a: {"k": a["k"][1:], "v": a["v"][1:]}, "`k` must have shape"),
        (lambda a: {"cu_seqlens": None}, "`cu_seqlens` must be a PyTorch tensor"),
        (lambda a: {"cu_seqlens": a["cu_seqlens"] - 1}, r"requires `cu\[0\] == 0`"),
        (lambda a: {"order": "fsa"}, "`order` must be"),
    ],
)
def test_bad_arguments_are_named(edit, message):
    names = "q", "k", "v", "topk_idx", "block_size", "cu_seqlens"
    arguments = dict(zip(names, problem([5], 2, 1, 64, 32, 1, "cpu"), strict=True))
    with pytest.raises(pv.ArgumentError, match=message):
        ops.selected_attention(**arguments | edit(arguments))
