import pavo as pv
import pytest
import torch
from checks import assert_accurate, assert_matches, normal
from pavo import ops
from torch.nn.functional import pad, silu

FP8 = torch.float8_e4m3fn


def reference(x, w1, w2, weights, ids, rounded=lambda x: x):
    y = torch.zeros_like(x, dtype=torch.promote_types(x.dtype, torch.float32))
    for e in range(len(w1)):
        tokens, routes = torch.nonzero(ids == e, as_tuple=True)
        gate, up = (rounded(x[tokens]) @ w1[e].T).chunk(2, dim=1)
        part = rounded(silu(gate) * up) @ w2[e].T
        y.index_add_(0, tokens, weights[tokens, routes, None].to(y.dtype) * part)
    return y.to(x.dtype)


def layer(tokens, top, experts, hidden, inter, device, dtype=torch.bfloat16):
    return (
        normal(tokens, hidden, device=device, dtype=dtype),
        normal(experts, 2 * inter, hidden, device=device, dtype=dtype, scale=hidden**-0.5),
        normal(experts, hidden, inter, device=device, dtype=dtype, scale=inter**-0.5),
        torch.rand(tokens, top).to(device),
        torch.randint(-1, experts, (tokens, top), dtype=torch.int32).to(device),
    )


def in_blocks(w):
    """8-bit weights whose blocks have very different scales, and what they stand for."""
    scale = (2 ** (4 * torch.rand(len(w), *(-(-n // 128) for n in w.shape[1:])) - 2)).to(w.device)
    scale *= w.float().std()
    rounded = (w.float() / w.float().std()).to(FP8)
    spread = scale.repeat_interleave(128, 1).repeat_interleave(128, 2)
    return rounded, scale, rounded.double() * spread[:, : w.shape[1], : w.shape[2]]


def in_8_bits(x):
    blocks = pad(x, (0, -x.shape[1] % 128)).unflatten(1, (-1, 128))
    scale = blocks.abs().amax(2, keepdim=True).clamp(min=1e-30) / 448
    return ((blocks / scale).to(FP8).to(x.dtype) * scale).flatten(1)[:, : x.shape[1]]


def check_scaled(x, w1, w2, weights, ids):
    (w1, w1_scale, first), (w2, w2_scale, second) = in_blocks(w1), in_blocks(w2)
    y = ops.fused_moe(x, w1, w2, weights, ids, w1_scale, w2_scale)
    exact = reference(x.double(), first, second, weights.double(), ids)
    peer = reference(x.double(), first, second, weights.double(), ids, in_8_bits)
    assert_accurate(y, exact, peer.to(x.dtype))


# Tokens, routes, experts, hidden and inter.
SMALL = [(1, 1, 1, 8, 8), (9, 3, 5, 136, 72), (100, 2, 2, 67, 130), (70, 5, 1, 264, 64)]
LARGE = [
    (64, 8, 128, 2048, 768),
    (3001, 4, 8, 1000, 1400),
    (8192, 2, 8, 512, 4224),
    (700, 6, 300, 256, 128),
]


@pytest.mark.parametrize("shape", SMALL, ids=str)
def test_matches_float64(shape, device):
    assert_matches(ops.fused_moe, reference, *layer(*shape, device))


@pytest.mark.parametrize("shape", SMALL[1:], ids=str)
def test_8_bit_weights_match_float64(shape, device):
    check_scaled(*layer(*shape, device))


@pytest.mark.parametrize("shape", LARGE, ids=str)
def test_large_layers_match_float64(shape, gpu):
    inputs = layer(*shape, gpu)
    assert_matches(ops.fused_moe, reference, *inputs)
    assert torch.equal(ops.fused_moe(*inputs), ops.fused_moe(*inputs))
    check_scaled(*inputs)


@pytest.mark.parametrize("expert", [-1, 0, 2, 3])
def test_every_route_may_go_to_one_expert_or_none(expert, device):
    x, w1, w2, weights, ids = layer(70, 2, 3, 64, 64, device)
    assert_matches(ops.fused_moe, reference, x, w1, w2, weights, ids.fill_(expert))


def test_dropped_routes_and_idle_experts_may_hold_anything(device):
    x, w1, w2, weights, ids = layer(6, 2, 3, 64, 64, device)
    ids[ids == 1], ids[0] = -1, -1
    expected = ops.fused_moe(x, w1, w2, weights, ids)
    x[0], w1[1], w2[1], weights[ids < 0] = (torch.nan,) * 4
    assert torch.equal(ops.fused_moe(x, w1, w2, weights, ids), expected)


def test_other_dtypes_and_strides(device):
    x, w1, w2, weights, ids = layer(5, 2, 3, 40, 24, device, torch.float16)
    strided = [each.mT.contiguous().mT for each in (x, w1, w2, weights.half(), ids.long())]
    strided[4][0, 0] = 2**32 + 1
    assert_matches(ops.fused_moe, reference, *strided)


@pytest.mark.parametrize("shape", [(0, 2, 3, 8, 8), (4, 0, 3, 8, 8)])
def test_empty_layers_give_zeros(shape):
    inputs = layer(*shape, "cpu")
    assert torch.equal(ops.fused_moe(*inputs), torch.zeros_like(inputs[0]))


def test_graph_follows_new_routes(gpu):
    inputs = layer(500, 4, 16, 256, 256, gpu)
    ops.fused_moe(*inputs)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = ops.fused_moe(*inputs)
    inputs[4].copy_(torch.randint(-1, 3, (500, 4)))
    graph.replay()
    assert torch.equal(y, ops.fused_moe(*inputs))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda a: {"w1": a["w1"][:, 1:]}, r"`w1` must have shape \(3, 16, 8\)"),
        (lambda a: {"topk_weights": a["topk_weights"][:, :1]}, "`topk_weights` must have shape"),
        (lambda a: {"topk_ids": a["topk_ids"].float()}, "`topk_ids` must be torch.int32 or"),
        (lambda a: {"x": a["x"][None]}, "`x` has 3 axes"),
        (lambda a: {"w2": a["w2"].to(FP8)}, "`w2` must be torch.bfloat16 like `w1`"),
        (lambda a: {"w1_scale": torch.ones(3, 1, 1)}, "take no scales"),
        (lambda a: {w: a[w].to(FP8) for w in ("w1", "w2")}, "need `w1_scale` and `w2_scale`"),
    ],
)
def test_bad_arguments_are_named(edit, message):
    names = "x", "w1", "w2", "topk_weights", "topk_ids"
    arguments = dict(zip(names, layer(4, 2, 3, 8, 8, "cpu"), strict=True))
    with pytest.raises(pv.ArgumentError, match=message):
        ops.fused_moe(**arguments | edit(arguments))
