import copy
from itertools import accumulate, pairwise

import pavo as pv
import pytest
import references
import torch
from checks import assert_accurate, assert_proved, normal
from pavo import ops
from pavo.nn import NativeSparseAttention

SMALL = {
    "compress_window": 16,
    "compress_stride": 8,
    "block_size": 32,
    "top_blocks": 3,
    "last_blocks": 1,
    "sliding_window": 20,
}


def rotate(x, positions):
    half = x.shape[-1] // 2
    angles = positions[:, None, None] * 1e4 ** (
        -torch.arange(half, device=x.device).double() / half
    )
    cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
    return torch.cat(
        [x[..., :half] * cos - x[..., half:] * sin, x[..., half:] * cos + x[..., :half] * sin], -1
    )


def reference(layer, x, chosen):
    """One sequence, attending to the `chosen` blocks. Also returns every block's score."""
    window, stride, block, *_ = layer._sizes
    q, k, v = (
        p(x).unflatten(1, (-1, layer._size)) for p in (layer.q_proj, layer.k_proj, layer.v_proj)
    )
    group, tokens = q.shape[1] // k.shape[1], torch.arange(len(x), device=x.device)
    starts = tokens[: max(len(x) - window + 1, 0) : stride]
    spans = starts[:, None] + torch.arange(window, device=x.device)
    keys = rotate(torch.einsum("ewhd,hwdc->ehc", k[spans], layer.compress_key), starts)
    values = torch.einsum("ewhd,hwdc->ehc", v[spans], layer.compress_value)
    q, k = rotate(q, tokens), rotate(k, tokens)

    is_seen = starts + window - 1 <= tokens[:, None]
    logits = torch.einsum("thc,ehc->hte", q, keys.repeat_interleave(group, 1)) * layer._size**-0.5
    paid = logits.masked_fill(~is_seen, -1e4).softmax(-1) * is_seen
    compressed = torch.einsum("hte,ehd->thd", paid, values.repeat_interleave(group, 1))
    shares = (spans[:, ::stride, None] // block == tokens[::block] // block).sum(1)
    scores = paid.detach().unflatten(0, (-1, group)).sum(1) @ shares.to(x.dtype)

    selected = references.selected_attention(q, k, v, chosen, block, torch.tensor([0, len(x)]))
    sliding = references.attention(q[None], k[None], v[None], True, left=layer._sliding_window - 1)[
        0
    ][0]
    gates = layer.gate_proj(x).sigmoid().unflatten(1, (-1, 1, 3))
    return layer.o_proj(
        (torch.stack([compressed, selected, sliding], -1) * gates).sum(-1).flatten(1)
    ), scores


def assert_best_are_chosen(layer, chosen, scores):
    """Rounding may swap blocks whose scores nearly tie."""
    _, _, block, top, first, last = layer._sizes
    numbers = torch.arange(scores.shape[2], device=scores.device)
    own = torch.arange(scores.shape[1], device=scores.device)[:, None] // block
    times = (chosen[..., None] == numbers).sum(2)
    is_forced = ((numbers < first) | (numbers > own - last)) & (numbers <= own)
    assert times.max() == 1 and not (times * (numbers > own)).any() and times[:, is_forced].all()
    assert torch.equal(times.sum(2), (own[:, 0] + 1).clamp(max=top).expand(len(times), -1))
    worst_in = scores.masked_fill((times == 0) | is_forced, torch.inf).amin(2)
    best_out = scores.masked_fill((times > 0) | (numbers > own), 0).amax(2)
    assert (best_out <= 1.08 * worst_in).all()


@pytest.fixture
def choices(monkeypatch):
    seen, original = [], ops.selected_attention
    monkeypatch.setattr(ops, "selected_attention", lambda *a: seen.append(a[3]) or original(*a))
    return seen


def check(layer, lengths, device, choices):
    edges = [0, *accumulate(lengths)]
    x = normal(edges[-1], layer.q_proj.in_features, device=device, scale=2)
    seed = normal(*x.shape, device=device)

    def evaluate(module, run):
        leaves = {
            "x": x.to(module.compress_key.dtype).requires_grad_(),
            **dict(module.named_parameters()),
        }
        y = run(module, leaves["x"])
        grads = torch.autograd.grad(y, list(leaves.values()), seed.to(y.dtype))
        return {"y": y, **dict(zip(leaves, grads, strict=True))}

    def by_reference(module, x):
        outputs = []
        for a, b in filter(lambda x: x[0] < x[1], pairwise(edges)):
            y, scores = reference(module, x[a:b], choices[0][:, a:b])
            outputs.append(y)
            if x.dtype == torch.float64:
                assert_best_are_chosen(module, choices[0][:, a:b], scores)
        return torch.cat(outputs)

    cu = torch.tensor(edges, dtype=torch.int32, device=device)
    actual = evaluate(layer, lambda module, x: module(x, cu))
    exact, peer = (
        evaluate(copy.deepcopy(layer).double(), by_reference),
        evaluate(layer, by_reference),
    )
    for name in exact:
        assert_accurate(actual[name], exact[name], peer[name], name)


def small_layer(device):
    return NativeSparseAttention(48, 2, 1, 64, **SMALL, dtype=torch.bfloat16).to(device)


def test_matches_float64(device, choices):
    check(small_layer(device), [150, 0, 7, 17], device, choices)


def test_default_sizes_match_float64(gpu, choices):
    layer = NativeSparseAttention(256, 8, 2, device=gpu, dtype=torch.bfloat16)
    check(layer, [2500, 31, 1100, 32], gpu, choices)


@pytest.mark.parametrize(("prompt", "length"), [(1, 18), (125, 130)])
def test_decoding_agrees_with_the_whole_sequence(prompt, length, device):
    layer, x = small_layer(device), normal(2, length, 48, device=device, scale=2)
    cache = layer.new_cache(2, length)
    with torch.no_grad():
        whole = layer(x)
        pieces = [layer(piece, cache=cache) for piece in x.tensor_split([prompt, prompt + 1], 1)]
    errors = (torch.cat(pieces, 1) - whole).float().norm(dim=2) / whole.float().norm(dim=2)
    assert errors.max() < 0.02


@pytest.mark.parametrize("sizes", [(32, 32, 32), (64, 32, 32), (48, 16, 96), (2, 2, 252)], ids=str)
def test_choice_is_proved_at_other_sizes(sizes):
    constants = dict(zip(("WINDOW", "STRIDE", "BLOCK"), sizes, strict=True))
    assert_proved("block_choice.py", F="bf16", D=64, **constants)


def test_no_tokens_give_every_weight_a_gradient():
    layer = small_layer("cpu")
    layer(normal(2, 0, 48, device="cpu")).sum().backward()
    assert all(not weight.grad.any() for weight in layer.parameters())


def test_trains_under_autocast(gpu):
    layer, x = (
        NativeSparseAttention(64, 2, 1, 64, **SMALL, device=gpu),
        torch.randn(2, 200, 64, device=gpu),
    )
    optimiser, losses = torch.optim.Adam(layer.parameters(), 1e-2), []
    for _ in range(60):
        with torch.autocast("cuda", torch.bfloat16):
            loss = (layer(x) - x.roll(1, 1)).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 2


def test_graph_follows_new_sequences(gpu):
    layer, x = small_layer(gpu), normal(500, 48, device=gpu)
    cu = torch.tensor([0, 100, 500], dtype=torch.int32, device=gpu)
    with torch.no_grad():
        layer(x, cu)
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            y = layer(x, cu)
        cu[1] = 333
        graph.replay()
        assert torch.equal(y, layer(x, cu))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda *_: NativeSparseAttention(8, 3, 2), "not a multiple of `num_kv_heads`"),
        (lambda *_: NativeSparseAttention(8, 2, 2, compress_stride=24), "must divide the window"),
        (lambda *_: NativeSparseAttention(8, 2, 2, top_blocks=2), "`top_blocks` is 2"),
        (lambda *_: NativeSparseAttention(8, 2, 2, rope_theta=0), "`rope_theta` must be positive"),
        (lambda *_: NativeSparseAttention(8, 2, 2, sliding_window=None), "must be an integer"),
        (lambda layer, x: layer(x.float()), "`x` must be torch.bfloat16"),
        (lambda layer, x: layer(x, layer.new_cache(1, 64)), "`cu_seqlens` must be a PyTorch"),
        (
            lambda layer, x: layer(x, cache=NativeSparseAttention(48, 2, 1).new_cache(1, 64)),
            "other sizes",
        ),
        (lambda layer, x: layer(x[0]), r"it must be \[batch, seq, 48\]"),
        (lambda layer, x: layer.float()(x.float()), "computes in torch.float32"),
        (lambda layer, x: layer(x, cache=layer.new_cache(1, 39)), "0 of 39 tokens"),
        (lambda layer, x: layer(x, cache=layer.new_cache(3, 64)), "this cache takes"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(pv.ArgumentError, match=message):
        call(small_layer("cpu"), normal(1, 40, 48, device="cpu"))
