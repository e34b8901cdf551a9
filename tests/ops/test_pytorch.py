"""What holds for every operator: tracing, graphs, streams, huge tensors and refusals."""

import pavo as pv
import pytest
import torch
from checks import normal
from pavo import ops


def calls(device):
    """For each operator, a function and its inputs."""

    def n(*shape, **options):
        return normal(*shape, device=device, **options)

    def integers(values):
        return torch.tensor(values, dtype=torch.int32, device=device)

    byte, scale = {"dtype": torch.float8_e4m3fn}, torch.ones((), device=device)
    cos, sin, offsets = n(6, 32), n(6, 32), integers([0, 2, 6])
    cache = [n(2, 16, 1, 64), n(2, 16, 1, 64), integers([[1], [0]]), integers([9, 16])]
    routes = n(5, 2), integers([[0, 1], [2, -1], [1, 1], [0, 2], [2, 0]])
    choices = integers([[[0, -1]] * 6]), 32, offsets
    return {
        "matmul": (ops.matmul, [n(2, 9, 24), n(24, 16)]),
        "linear": (lambda *x: ops.linear(*x, "gelu"), [n(9, 24), n(16, 24), n(16)]),
        "scaled_matmul": (ops.scaled_matmul, [n(9, 32, **byte), n(32, 16, **byte), scale, scale]),
        "attention": (lambda *x: ops.attention(*x, causal=True), [n(2, 6, 2, 64) for _ in "qkv"]),
        "packed": (lambda *x: ops.attention(*x, cu_seqlens=offsets), [n(6, 2, 64) for _ in "qkv"]),
        "paged_attention": (ops.paged_attention, [n(2, 2, 64), *cache]),
        "selected_attention": (
            lambda *x: ops.selected_attention(*x, *choices),
            [n(6, 2, 64), n(6, 1, 64), n(6, 1, 64)],
        ),
        "fused_moe": (ops.fused_moe, [n(5, 24), n(3, 32, 24), n(3, 24, 16), *routes]),
        "softmax": (ops.softmax, [n(5, 40)]),
        "rms_norm": (ops.rms_norm, [n(5, 40), n(40)]),
        "layer_norm": (ops.layer_norm, [n(5, 40), n(40), n(40)]),
        "rope": (lambda x: ops.rope(x, cos, sin), [n(2, 6, 2, 64)]),
        "swiglu": (ops.swiglu, [n(5, 40), n(5, 40)]),
    }


NAMES = list(calls("cpu"))
FORWARD_ONLY = ("scaled_matmul", "paged_attention", "fused_moe")


def results(name, function, inputs):
    """The output, and any gradients."""
    if name in FORWARD_ONLY:
        return [function(*inputs)]
    leaves = [x.detach().requires_grad_() for x in inputs]
    output = function(*leaves)
    return [output.detach(), *torch.autograd.grad(output, leaves, output.detach())]


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dynamic", [False, True])
def test_compile(device, name, dynamic):
    function, inputs = calls(device)[name]
    torch.compiler.reset()
    backend = "inductor" if device == "cuda" and not dynamic else "aot_eager"
    compiled = torch.compile(function, fullgraph=True, dynamic=dynamic, backend=backend)
    assert_same(results(name, compiled, inputs), results(name, function, inputs))


@pytest.mark.parametrize("name", NAMES)
def test_cuda_graph_on_a_side_stream(gpu, name):
    function, inputs = calls(gpu)[name]
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.stream(torch.cuda.Stream()):
        results(name, function, inputs)
    with torch.cuda.graph(graph):
        captured = results(name, function, inputs)
    for _ in range(2):
        inputs[0].copy_(normal(*inputs[0].shape, device=gpu))
        graph.replay()
        assert_same(captured, results(name, function, inputs))


@pytest.mark.parametrize("name", FORWARD_ONLY)
def test_a_missing_gradient_is_an_error(name):
    function, inputs = calls("cpu")[name]
    output = function(inputs[0].requires_grad_(), *inputs[1:])
    with pytest.raises(NotImplementedError, match="has no gradient"):
        output.sum().backward()


@pytest.mark.parametrize("name", ["linear", "attention", "softmax", "layer_norm", "swiglu"])
def test_a_missing_second_derivative_is_an_error(name):
    function, inputs = calls("cpu")[name]
    x = inputs[0].requires_grad_()
    (slope,) = torch.autograd.grad(function(*inputs).sum(), x, create_graph=True)
    with pytest.raises(NotImplementedError, match="has no gradient"):
        slope.square().sum().backward()


@pytest.mark.parametrize("transform", [torch.func.jacfwd, torch.func.jacrev])
def test_torch_func_derivatives_are_refused(transform):
    with pytest.raises(NotImplementedError, match="cannot differentiate `pavo::softmax`"):
        transform(ops.softmax)(torch.zeros(3))


@pytest.mark.parametrize(
    "function",
    [
        ops.softmax,
        ops.layer_norm,
        lambda x: ops.swiglu(x.flatten(), x.flatten()).view_as(x),
        lambda x: ops.matmul(x, x),
        lambda x: ops.linear(x, x[-1].expand(64, -1, -1).reshape(-1, 128)[:128]),
        lambda x: ops.rope(x[:, :, None], x[-1, :, :64], x[-1, :, 64:]),
        lambda x: ops.attention(*[x[:, :, None]] * 3, causal=True),
    ],
)
def test_over_two_billion_elements(gpu, function):
    x = torch.randn(2**17 + 2, 128, 128, device=gpu, dtype=torch.bfloat16)
    torch.testing.assert_close(function(x)[-2:], function(x[-2:]))


def zeros(*shape, dtype=torch.bfloat16):
    return torch.zeros(shape, dtype=dtype)


HEADS, BYTES = zeros(1, 4, 2, 64), zeros(8, 256, dtype=torch.float8_e4m3fn)
TABLE = zeros(1, 1, dtype=torch.int32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.matmul(zeros(2, 3), zeros(4, 2)), "cannot multiply"),
        (lambda: ops.matmul(zeros(2, 2, 3), zeros(3, 3, 2)), "do not broadcast"),
        (lambda: ops.matmul(zeros(2, 2), zeros(2, 2).half()), "`b` must be torch.bfloat16"),
        (lambda: ops.matmul(zeros(2, 2), [1]), "must be a PyTorch tensor"),
        (lambda: ops.matmul(zeros(2, 2), None), "`b` must be a PyTorch tensor"),
        (lambda: ops.matmul(zeros(2, 2), zeros(2, 2).to("meta")), "must be on cpu"),
        (lambda: ops.linear(zeros(2, 2), zeros(3, 2), zeros(2)), r"`bias` must have shape \(3,\)"),
        (lambda: ops.linear(zeros(2, 2), zeros(3, 2), None, "tanh"), "no activation 'tanh'"),
        (lambda: ops.scaled_matmul(BYTES, BYTES.T, *torch.ones(2, 8)), r"shape \(8, 2\)"),
        (lambda: ops.attention(HEADS, *[zeros(1, 4, 3, 64)] * 2), "not a multiple"),
        (lambda: ops.attention(HEADS, HEADS, zeros(1, 5, 2, 64)), "`v` must have shape"),
        (lambda: ops.attention(*[HEADS[0]] * 3), r"\[batch, seq, heads, dim\]"),
        (lambda: ops.attention(*[zeros(1, 1, 1, 512)] * 3), "head size"),
        (lambda: ops.attention(*[HEADS] * 3, window=0), "`window` cannot be 0"),
        (lambda: ops.attention(*[HEADS[0]] * 3, cu_seqlens=torch.tensor([0, 4])), "torch.int32"),
        (lambda: ops.attention(*[HEADS[0]] * 3, cu_seqlens=torch.tensor([0, 5]).int()), "offsets"),
        (lambda: ops.paged_attention(HEADS[0, :1], HEADS, HEADS, TABLE, TABLE[0] + 5), "lengths"),
        (lambda: ops.attention(*[HEADS] * 3, scale="1"), "`scale` must be a number"),
        (lambda: ops.attention(*[HEADS] * 4), "`causal` must be a bool"),
        (lambda: ops.softmax(zeros(2), 1), "no axis 1"),
        (lambda: ops.rms_norm(zeros(2, 4), zeros(2)), "`weight` must have shape"),
        (lambda: ops.rope(HEADS, zeros(4, 64), zeros(4, 64)), r"`cos` must have shape \(4, 32\)"),
        (lambda: ops.swiglu(zeros(2), zeros(1)), "`up` must have shape"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(pv.ArgumentError, match=message):
        call()
