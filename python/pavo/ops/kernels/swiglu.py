"""silu(gate) * up, and its gradients."""

import pavo as pv

M, N = pv.dims("M", "N")
F = pv.dtypes("F", pv.bf16, pv.f16, pv.f32)


@pv.kernel(warps="WARPS")
def swiglu(
    gate: pv.In[F, M, N],
    up: pv.In[F, M, N],
    y: pv.Out[F, M, N],
    ROWS: pv.Const = 1,
    BLOCK: pv.Const = 1024,
    WARPS: pv.Const = 4,
):
    pv.tag(gate, lambda i, j: pv.Tag(gate_row=i, gate_col=j))
    pv.tag(up, lambda i, j: pv.Tag(up_row=i, up_col=j))
    pv.ensures(y, lambda i, j: pv.Tag(gate_row=i, gate_col=j, up_row=i, up_col=j))

    for i, j in pv.grid(pv.cdiv(M, ROWS), pv.cdiv(N, BLOCK)):
        corner, shape = (i * ROWS, j * BLOCK), (ROWS, BLOCK)
        g, u = pv.load(gate.tile(corner, shape)).to(pv.f32), pv.load(up.tile(corner, shape))
        pv.store(y.tile(corner, shape), g * pv.sigmoid(g) * u)


@pv.kernel(warps="WARPS")
def swiglu_backward(
    dy: pv.In[F, M, N],
    gate: pv.In[F, M, N],
    up: pv.In[F, M, N],
    dgate: pv.Out[F, M, N],
    dup: pv.Out[F, M, N],
    ROWS: pv.Const = 1,
    BLOCK: pv.Const = 1024,
    WARPS: pv.Const = 4,
):
    pv.tag(dy, lambda i, j: pv.Tag(row=i, col=j))
    pv.tag(gate, lambda i, j: pv.Tag(gate_row=i, gate_col=j))
    pv.tag(up, lambda i, j: pv.Tag(up_row=i, up_col=j))
    pv.ensures(dgate, lambda i, j: pv.Tag(row=i, col=j, gate_row=i, gate_col=j, up_row=i, up_col=j))
    pv.ensures(dup, lambda i, j: pv.Tag(row=i, col=j, gate_row=i, gate_col=j))

    for i, j in pv.grid(pv.cdiv(M, ROWS), pv.cdiv(N, BLOCK)):
        corner, shape = (i * ROWS, j * BLOCK), (ROWS, BLOCK)
        g, u = pv.load(gate.tile(corner, shape)).to(pv.f32), pv.load(up.tile(corner, shape))
        opening = pv.sigmoid(g)
        grad = pv.load(dy.tile(corner, shape)) * opening
        pv.store(dgate.tile(corner, shape), grad * u * (1 + g * (1 - opening)))
        pv.store(dup.tile(corner, shape), grad * g)
