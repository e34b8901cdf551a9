"""Products of 16-bit matrices: `a @ b.T`, where either factor may lie transposed."""

import pavo as pv

from .activations import NONE, activate
from .products import (
    TILINGS,
    declare_ring,
    declare_staging,
    first_row,
    load_operands,
    loading_role,
    multiply,
    multiplying_role,
    store_by_panels,
    tile_shape,
)

F = pv.dtypes("F", pv.bf16, pv.f16)
M, N, S, P, Q = pv.dims("M", "N", "S", "P", "Q")
A0, A1, B0, B1 = pv.dims("A0", "A1", "B0", "B1")


@pv.inline
def summed_length(a_across, b_across):
    """K, where `a` is M x K and `b` is N x K. A factor that lies `across` is given transposed."""
    m, k = (A1, A0) if a_across else (A0, A1)
    n, other_k = (B1, B0) if b_across else (B0, B1)
    pv.requires(m == M and n == N and k == other_k)
    return k


@pv.inline
def tag_factors(a, b, a_across, b_across):
    pv.tag(a, lambda i, j: pv.Tag(m=j, k=i) if a_across else pv.Tag(m=i, k=j))
    pv.tag(b, lambda i, j: pv.Tag(n=j, k=i) if b_across else pv.Tag(n=i, k=j))


@pv.inline
def add_bias(x, bias, column):
    return x if bias is None else x + pv.load(bias.tile(column, x.shape[1]))[None, :]


@pv.kernel
def product(
    a: pv.In[F, A0, A1],
    b: pv.In[F, B0, B1],
    c: pv.Out[F, M, N],
    bias: pv.In[F, N] | None = None,
    sums: pv.Out[F, M, N] | None = None,
    TILING: pv.Const = 0,
    A_ACROSS: pv.Const = False,
    B_ACROSS: pv.Const = False,
    ALIGNED: pv.Const = True,
    ACTIVATION: pv.Const = NONE,
):
    """`sums` is the product plus the bias, and `c` its activation."""
    length = summed_length(A_ACROSS, B_ACROSS)
    tag_factors(a, b, A_ACROSS, B_ACROSS)
    if bias is not None:
        pv.tag(bias, lambda n: pv.Tag(n=n))
    for output in (c,) if sums is None else (c, sums):
        pv.ensures(output, lambda m, n: [pv.Tag(m=m, n=n, k=k) for k in range(length)])

    tiling = TILINGS[TILING]
    height, width = tile_shape(tiling)
    staging, reserved = declare_staging(tiling, F)
    ring = declare_ring(tiling, F, A_ACROSS, B_ACROSS, reserved)
    steps = pv.cdiv(length, tiling[2] // 2)

    for i, j in pv.grid(
        pv.cdiv(M, height), pv.cdiv(N, width), persistent=True, group=8, cluster=tiling[5]
    ):
        with loading_role(tiling):
            corner = i * height, j * width
            load_operands(ring, tiling, a, b, corner, 0, steps, A_ACROSS, B_ACROSS)
        with multiplying_role(tiling) as copy:
            acc = multiply(ring, tiling, copy, steps, A_ACROSS, B_ACROSS)
            acc = add_bias(acc, bias, j * width)
            corner = i * height + first_row(tiling, copy), j * width
            if sums is not None:
                store_by_panels(sums, corner, [acc], staging, copy, ALIGNED, lambda x: x)
            store_by_panels(
                c, corner, [acc], staging, copy, ALIGNED, lambda x: activate(x, ACTIVATION)
            )


@pv.kernel
def batched_product(
    a: pv.In[F, P, Q, A0, A1],
    b: pv.In[F, P, Q, B0, B1],
    c: pv.Out[F, P, Q, M, N],
    TILING: pv.Const = 0,
    A_ACROSS: pv.Const = False,
    B_ACROSS: pv.Const = False,
    ALIGNED: pv.Const = True,
):
    length = summed_length(A_ACROSS, B_ACROSS)
    pv.tag(a, lambda p, q, i, j: pv.Tag(p=p, q=q, m=j if A_ACROSS else i, k=i if A_ACROSS else j))
    pv.tag(b, lambda p, q, i, j: pv.Tag(p=p, q=q, n=j if B_ACROSS else i, k=i if B_ACROSS else j))
    pv.ensures(c, lambda p, q, m, n: [pv.Tag(p=p, q=q, m=m, n=n, k=k) for k in range(length)])

    tiling = TILINGS[TILING]
    height, width = tile_shape(tiling)
    staging, reserved = declare_staging(tiling, F)
    ring = declare_ring(tiling, F, A_ACROSS, B_ACROSS, reserved)
    steps = pv.cdiv(length, tiling[2] // 2)

    for p, q, i, j in pv.grid(
        P,
        Q,
        pv.cdiv(M, height),
        pv.cdiv(N, width),
        persistent=True,
        group=8,
        cluster=(1, 1) + tiling[5],
    ):
        with loading_role(tiling):
            corner = i * height, j * width
            load_operands(ring, tiling, a[p, q], b[p, q], corner, 0, steps, A_ACROSS, B_ACROSS, 2)
        with multiplying_role(tiling) as copy:
            acc = multiply(ring, tiling, copy, steps, A_ACROSS, B_ACROSS)
            corner = i * height + first_row(tiling, copy), j * width
            store_by_panels(c[p, q], corner, [acc], staging, copy, ALIGNED, lambda x: x)


@pv.kernel
def partial_products(
    a: pv.In[F, A0, A1],
    b: pv.In[F, B0, B1],
    parts: pv.Out[pv.f32, S, M, N],
    span: pv.i32,
    TILING: pv.Const = 12,
    A_ACROSS: pv.Const = False,
    B_ACROSS: pv.Const = False,
):
    """Each of the `parts` takes `span` steps along k, for a product with too few tiles."""
    tiling = TILINGS[TILING]
    height, width = tile_shape(tiling)
    depth = tiling[2] // 2

    length, share = summed_length(A_ACROSS, B_ACROSS), span * depth
    tag_factors(a, b, A_ACROSS, B_ACROSS)
    pv.requires(span >= 1 and (S - 1) * share < length <= S * share)
    pv.ensures(
        parts,
        lambda s, m, n: [
            pv.Tag(m=m, n=n, k=k) for k in range(length) if s * share <= k < (s + 1) * share
        ],
    )

    ring = declare_ring(tiling, F, A_ACROSS, B_ACROSS, 0)
    for s, i, j in pv.grid(
        S, pv.cdiv(M, height), pv.cdiv(N, width), persistent=True, cluster=(1,) + tiling[5]
    ):
        steps = min(span, pv.cdiv(length, depth) - s * span)
        with loading_role(tiling):
            corner = i * height, j * width
            load_operands(ring, tiling, a, b, corner, s * span, steps, A_ACROSS, B_ACROSS, 1)
        with multiplying_role(tiling) as copy:
            acc = multiply(ring, tiling, copy, steps, A_ACROSS, B_ACROSS)
            row = i * height + first_row(tiling, copy)
            pv.store(parts[s].tile((row, j * width), acc.shape), acc)


@pv.kernel(warps=4)
def add_parts(
    parts: pv.In[pv.f32, S, M, N],
    c: pv.Out[F, M, N],
    bias: pv.In[F, N] | None = None,
    sums: pv.Out[F, M, N] | None = None,
    ACTIVATION: pv.Const = NONE,
):
    """Finishes `partial_products` as `product` would."""
    pv.tag(parts, lambda s, m, n: pv.Tag(s=s, m=m, n=n))
    if bias is not None:
        pv.tag(bias, lambda n: pv.Tag(n=n))
    for output in (c,) if sums is None else (c, sums):
        pv.ensures(output, lambda m, n: [pv.Tag(s=s, m=m, n=n) for s in range(S)])

    for i, j in pv.grid(pv.cdiv(M, 4), pv.cdiv(N, 128)):
        total = pv.zeros((4, 128))
        for first in range(0, S, 4):
            total += pv.sum(pv.load(parts.tile((first, 4 * i, 128 * j), (4, 4, 128))), axis=0)
        total = add_bias(total, bias, 128 * j)
        if sums is not None:
            pv.store(sums.tile((4 * i, 128 * j), (4, 128)), total)
        pv.store(c.tile((4 * i, 128 * j), (4, 128)), activate(total, ACTIVATION))
