"""The gradients of `norm.py`.

Those of the weight and the bias are sums over the rows. They are made in parts, which
`column_sums` adds, so there are no atomics and the results repeat exactly.
"""

import pavo as pv

from .norm import (
    PIECE,
    F,
    M,
    N,
    P,
    affine,
    centred_piece,
    mean_of_pieces,
    moments,
    piece,
    promise_rows,
    row_mean,
    standardise,
    tag_columns,
    tag_rows,
)

PARTS = pv.dims("PARTS")
STEP_ROWS = 16  # Of `parameter_parts`.


@pv.inline
def promise_parts(share, sums, addends=1):
    """Each part is the sum of `share` rows, with so many terms for each."""
    pv.requires(share >= 1)
    if sums is None:
        return

    def term(i, j, e):
        return pv.Tag(row=i, col=j, addend=e) if addends > 1 else pv.Tag(row=i, col=j)

    def terms(part, j):
        rows = range(part * share, min(M, (part + 1) * share))
        return [term(i, j, e) for i in rows for e in range(addends)]

    pv.requires(PARTS == pv.cdiv(M, share))
    pv.ensures(sums, terms)


@pv.inline
def store_part(target, part, column, sums):
    if target is not None:
        pv.store(target[part].tile(column, sums.shape[1]), pv.sum(sums, axis=0))


@pv.kernel(warps="WARPS")
def norm_backward(
    dy: pv.In[F, M, N],
    x: pv.In[F, M, N],
    weight: pv.In[P, N] | None,
    dx: pv.Out[F, M, N],
    dweight: pv.Out[pv.f32, PARTS, N] | None,
    dbias: pv.Out[pv.f32, PARTS, N] | None,
    eps: pv.f32,
    steps: pv.i32,
    CENTRED: pv.Const = True,
    ROWS: pv.Const = 1,
    BLOCK: pv.Const = 2048,
    WARPS: pv.Const = 4,
):
    pv.requires(N <= BLOCK)
    tag_rows(dy)
    tag_rows(x)
    tag_columns(weight)
    promise_rows(dx, True)
    share = steps * ROWS
    promise_parts(share, dweight)
    promise_parts(share, dbias)

    for part in pv.grid(pv.cdiv(M, share)):
        start, shape = part * share, (ROWS, BLOCK)
        weight_sums, bias_sums = pv.zeros(shape), pv.zeros(shape)
        for row in range(start, min(M, start + share), ROWS):
            values, grad = [pv.load(t.tile((row, 0), shape)).to(pv.f32) for t in (x, dy)]
            values, factor = standardise(values, eps, CENTRED)
            # With an `eps` of 0, the factor of a row of padding is infinite.
            factor = pv.where(row + pv.arange(ROWS)[:, None] < M, factor, 0.0)
            unit, pull = values * factor, affine(grad, weight, None, 0)
            weight_sums += grad * unit
            bias_sums += grad
            slope = row_mean(pull * unit)
            if CENTRED:
                pull -= row_mean(pull)
            pv.store(dx.tile((row, 0), shape), (pull - unit * slope) * factor)
        store_part(dweight, part, 0, weight_sums)
        store_part(dbias, part, 0, bias_sums)


@pv.kernel(warps=16)
def norm_backward_wide(
    dy: pv.In[F, M, N],
    x: pv.In[F, M, N],
    weight: pv.In[P, N] | None,
    dx: pv.Out[F, M, N],
    stats: pv.Out[pv.f32, M, 2],
    eps: pv.f32,
    CENTRED: pv.Const = True,
):
    """`stats` keeps each row's factor and mean, for `parameter_parts`."""
    tag_rows(dy)
    tag_rows(x)
    tag_columns(weight)
    promise_rows(dx, True)
    pv.ensures(stats, lambda i, e: [pv.Tag(row=i, col=c) for c in range(N) if CENTRED or e == 0])

    for row in pv.grid(M):
        mean, factor = moments(x[row], eps, CENTRED)
        stats[row, 0] = factor
        stats[row, 1] = mean if CENTRED else 0.0

        def unit(step):
            return centred_piece(x[row], step, mean) * factor

        def pull(step):
            return affine(piece(dy[row], step), weight, None, step * PIECE)

        slope = mean_of_pieces(lambda step: pull(step) * unit(step))
        shift = mean_of_pieces(pull) if CENTRED else 0.0
        for step in range(pv.cdiv(N, PIECE)):
            result = (pull(step) - shift - unit(step) * slope) * factor
            pv.store(dx[row].tile(step * PIECE, PIECE), result)


@pv.kernel(warps=4)
def parameter_parts(
    dy: pv.In[F, M, N],
    x: pv.In[F, M, N],
    stats: pv.In[pv.f32, M, 2],
    dweight: pv.Out[pv.f32, PARTS, N] | None,
    dbias: pv.Out[pv.f32, PARTS, N] | None,
    steps: pv.i32,
):
    shape = (STEP_ROWS, 128)
    tag_rows(dy)
    pv.tag(x, lambda i, j: pv.Tag(row=i, col=j, addend=0))
    pv.tag(stats, lambda i, e: pv.Tag(row=i, addend=1) if e == 1 else pv.Tag(row=i))
    share = steps * STEP_ROWS
    promise_parts(share, dweight, addends=2)
    promise_parts(share, dbias)

    for part, item in pv.grid(pv.cdiv(M, share), pv.cdiv(N, shape[1])):
        start, column = part * share, item * shape[1]
        weight_sums, bias_sums = pv.zeros(shape), pv.zeros(shape)
        for row in range(start, min(M, start + share), shape[0]):
            values, grad = [pv.load(t.tile((row, column), shape)).to(pv.f32) for t in (x, dy)]
            factor, mean = [pv.load(stats.tile((row, e), (shape[0], 1))) for e in (0, 1)]
            weight_sums += grad * (values - mean) * factor
            bias_sums += grad
        store_part(dweight, part, column, weight_sums)
        store_part(dbias, part, column, bias_sums)


@pv.kernel(warps=8)
def column_sums(x: pv.In[pv.f32, M, N], y: pv.Out[P, N]):
    tag_rows(x)
    pv.ensures(y, lambda j: [pv.Tag(row=i, col=j) for i in range(M)])

    shape = (128, 32)
    for item in pv.grid(pv.cdiv(N, shape[1])):
        sums = pv.zeros(shape)
        for row in range(0, M, shape[0]):
            sums += pv.load(x.tile((row, item * shape[1]), shape))
        pv.store(y.tile(item * shape[1], shape[1]), pv.sum(sums, axis=0))
