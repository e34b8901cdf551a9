"""ops.register."""

import contextlib

import pavo as pv
import pytest
import torch
import user_kernels
from pavo import ops
from torch.autograd import forward_ad

scale = ops.register("user::scale", user_kernels.scale, lambda dy, x, by: scale(dy, by), BLOCK=64)
unzip = ops.register("user::unzip", user_kernels.unzip)
count_up = ops.register("user::count_up", user_kernels.count_up)


def compiled(function):
    return torch.compile(function, fullgraph=True, dynamic=True, backend="aot_eager")


@pytest.mark.parametrize("wrap", [lambda function: function, compiled])
def test_results_and_gradients(device, wrap):
    function = wrap(lambda x: scale(x.T) + scale(x.T, by=0.5))
    for dtype in (torch.float32, torch.bfloat16):
        x = torch.arange(12.0).view(3, 4).to(device, dtype).requires_grad_()
        y = function(x)
        y.sum().backward()
        assert torch.equal(y, 2.5 * x.T)
        assert torch.equal(x.grad, torch.full_like(x, 2.5))


def test_shapes_of_outputs_are_traced_as_symbols(device):
    function = compiled(lambda x: unzip(x))
    function(torch.zeros(6, device=device))
    x = torch.arange(10.0, device=device)
    with torch.compiler.set_stance("fail_on_recompile"):
        even, odd = function(x)
    assert torch.equal(even, x[0::2])
    assert torch.equal(odd, x[1::2].bfloat16())


def test_update_in_place(device):
    x = torch.zeros(5, device=device)
    count_up(x, 2)
    assert x._version > 0
    compiled(lambda x: count_up(x, 3))(x)
    assert x.tolist() == [5] * 5
    with pytest.raises(NotImplementedError, match="in place"):
        count_up(x.requires_grad_(), 1)


def test_pytorchs_own_checks():
    torch.library.opcheck(torch.ops.user.scale, (torch.randn(3, 5, requires_grad=True), 1.5))
    torch.library.opcheck(torch.ops.user.unzip, (torch.randn(6), torch.randn(3)))
    torch.library.opcheck(torch.ops.user.count_up, (torch.randn(6), 1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.register("scale", user_kernels.scale), "namespace::name"),
        (lambda: ops.register("user::scale", user_kernels.scale), "already an operator"),
        (lambda: ops.register("user::plain", print), "must be a `@pv.kernel`"),
        (lambda: ops.register("user::repeat", user_kernels.repeat), "do not determine dim `N`"),
        (lambda: ops.register("user::other", user_kernels.scale, WIDTH=1), "WIDTH"),
        (lambda: ops.register("user::cast", user_kernels.cast), "do not determine its outputs"),
        (lambda: scale(torch.ones(1, 1), torch.ones(())), "`by` must be a number"),
        (lambda: scale(), "takes the arguments x, by"),
        (lambda: scale(torch.zeros(3, device="meta")), "does not take these tensors"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(pv.ArgumentError, match=message):
        call()


@pytest.mark.parametrize("mode", [contextlib.nullcontext, lambda: torch.device("cpu")])
def test_no_mode_hides_a_missing_derivative(mode):
    with mode():
        with forward_ad.dual_level(), pytest.raises(NotImplementedError):
            scale(forward_ad.make_dual(torch.ones(2, 4), torch.ones(2, 4)))
        with pytest.raises(NotImplementedError, match="in place"):
            count_up(torch.ones(4, requires_grad=True) * 1, 1)


def test_vmap_does_not_hide_that_a_gradient_is_needed():
    q = torch.randn(1, 1, 2, 1, 64, dtype=torch.bfloat16, requires_grad=True)
    (batched,) = torch.autograd.grad(torch.vmap(ops.attention)(q, q, q).sum(), q)
    (plain,) = torch.autograd.grad(ops.attention(q[0], q[0], q[0]).sum(), q)
    torch.testing.assert_close(batched, plain, atol=0.02, rtol=0.02)
    table = torch.randn(1, 2, 2, requires_grad=True)
    with pytest.raises(pv.ArgumentError, match="no gradient for `cos`"):
        torch.vmap(ops.rope)(torch.randn(1, 2, 1, 4), table, table)
