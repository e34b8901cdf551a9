"""attention and paged_attention."""

import math
from itertools import accumulate

import pytest
import references
import torch
from checks import assert_accurate, assert_matches, normal
from pavo import ops
from pavo.ops import _paged_attention

MASKS = {
    "full": ({}, {}),
    "causal": ({"causal": True}, {"causal": True}),
    "sliding": ({"causal": True, "window": 21}, {"causal": True, "left": 20}),
    "band": ({"window": (70, 5)}, {"left": 70, "right": 5}),
    "lookahead": ({"window": (None, 3)}, {"right": 3}),
}


def operands(device, batch, queries, keys, heads, kv_heads, size, **options):
    shapes = [(*batch, queries, heads, size), *[(*batch, keys, kv_heads, size)] * 2]
    return [normal(*shape, device=device, **options) for shape in shapes]


def assert_attends(inputs, mask, gradients=True, **options):
    ours, theirs = MASKS[mask]
    assert_matches(
        lambda *x: ops.attention(*x, **ours, **options),
        lambda *x: references.attention(*x, **theirs, **options)[0],
        *inputs,
        gradients=gradients,
    )


@pytest.mark.parametrize("size", [64, 128, 256])
@pytest.mark.parametrize("mask", ["causal", "band"])
def test_head_sizes(device, size, mask):
    shape = ((1,), 135, 170, 2, 1) if device == "cpu" else ((3,), 1500, 1700, 8, 2)
    assert_attends(operands(device, *shape, size), mask)


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize(("queries", "keys"), [(1, 1), (1, 200), (200, 9), (65, 65)])
def test_lengths(device, mask, queries, keys):
    assert_attends(operands(device, (2,), queries, keys, 1, 1, 64), mask)


@pytest.mark.parametrize("size", [128, 256])
def test_odd_groups(device, size):
    shape = ((1,), 270, 100, 1, 1) if device == "cpu" else ((2,), 2100, 2000, 9, 3)
    assert_attends(operands(device, *shape, size, dtype=torch.float16), "causal", gradients=False)


@pytest.mark.parametrize("scale", [0.5, 0.0, -0.2])
def test_scales(device, scale):
    assert_attends(operands(device, (1,), 20, 30, 2, 2, 64), "causal", scale=scale)


def test_other_head_sizes_are_padded(device):
    assert_attends(operands(device, (1,), 20, 30, 2, 2, 40), "full")


def test_large_scores(device):
    assert_attends(
        operands(device, (1,), 70, 300, 1, 1, 64, scale=30, mean=5), "full", gradients=False
    )


def test_log_sum_exp_and_its_gradient(device):
    assert_matches(
        lambda *x: ops.attention(*x, causal=True, return_lse=True),
        lambda *x: references.attention(*x, causal=True),
        *operands(device, (2,), 40, 30, 2, 1, 64),
        gradients=True,
    )


@pytest.mark.parametrize(("batch", "queries", "keys"), [(0, 4, 4), (1, 0, 4), (1, 4, 0)])
def test_empty(device, batch, queries, keys):
    assert_attends(operands(device, (batch,), queries, keys, 2, 1, 64), "causal")


def test_views(device):
    def split(x):
        return x[:, :, 0].transpose(1, 2), x[:, :, 1].transpose(1, 2), x[:, :, 2].transpose(1, 2)

    assert_matches(
        lambda x: ops.attention(*split(x[..., 1:])),
        lambda x: references.attention(*split(x[..., 1:]))[0],
        normal(2, 2, 3, 30, 65, device=device),
        gradients=True,
    )


@pytest.mark.parametrize(
    ("size", "mask"),
    [(64, "causal"), (64, "band"), (128, "sliding"), (128, "full"), (256, "causal")],
)
def test_packed_sequences(device, size, mask):
    lengths = [[0, 130, 1, 9, 5, 0], [4, 140, 70, 0, 3, 0]]
    if device == "cuda":
        lengths = [each + torch.randint(0, 900, (20,)).tolist() for each in lengths]
    cu_q, cu_k = (
        torch.tensor([0, *accumulate(x)], dtype=torch.int32, device=device) for x in lengths
    )
    ours, theirs = MASKS[mask]
    assert_matches(
        lambda *x: ops.attention(*x, cu_seqlens=cu_q, cu_seqlens_k=cu_k, return_lse=True, **ours),
        lambda *x: references.packed_attention(*x, cu_q, cu_k, **theirs),
        *operands(device, (), sum(lengths[0]), sum(lengths[1]), 2, 1, size),
        gradients=True,
    )


def test_extra_memory_is_linear(gpu):
    inputs = [x.requires_grad_() for x in operands(gpu, (1,), 65536, 65536, 2, 1, 128)]
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    ops.attention(*inputs, causal=True).backward(inputs[0])
    assert torch.cuda.max_memory_allocated() - before < 4 * inputs[0].nbytes


def paged(device, lengths, page, heads, kv_heads, size):
    """Every slot and entry that no sequence uses is poisoned."""
    entries = max(1, -(-max(lengths) // page))
    table = torch.randperm(len(lengths) * entries, dtype=torch.int32).view(len(lengths), -1)
    caches = normal(2, table.numel(), page, kv_heads, size, device="cpu")
    for row, length in zip(table, lengths, strict=True):
        unused = torch.arange(length, entries * page)
        caches[:, row[unused // page], unused % page] = math.nan
        row[-(-length // page) :] = -1
    rest = *caches, table, torch.tensor(lengths, dtype=torch.int32)
    return normal(len(lengths), heads, size, device=device), *(x.to(device) for x in rest)


@pytest.mark.parametrize(
    ("lengths", "page", "heads", "kv_heads", "size"),
    [
        ([0, 1, 50], 16, 4, 2, 128),
        ([300, 0, 129], 64, 4, 1, 64),
        ([1200], 16, 1, 1, 64),
        ([140, 3], 1, 20, 1, 64),
        ([130, 77], 24, 2, 2, 256),
        ([40], 16, 70, 1, 64),
    ],
)
def test_paged_attention(device, lengths, page, heads, kv_heads, size):
    inputs = paged(device, lengths, page, heads, kv_heads, size)
    assert_matches(ops.paged_attention, references.paged_attention, *inputs)


def test_paged_attention_with_planned_splits(device, monkeypatch):
    monkeypatch.setattr(_paged_attention, "_PLANNED_BYTES", 0)
    monkeypatch.setattr(_paged_attention, "_RESIDENT_FEATURES", 8 if device == "cpu" else 512)
    lengths = [0, 500, 17, 0] if device == "cpu" else [0, 30000, *range(1, 2000, 13)]
    inputs = paged(device, lengths, 16, 4, 2, 128)
    exact = references.paged_attention(*(x.double() for x in inputs[:3]), *inputs[3:])
    assert_accurate(ops.paged_attention(*inputs), exact, references.paged_attention(*inputs))
