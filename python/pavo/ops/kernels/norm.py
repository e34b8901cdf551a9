"""RMS normalisation of rows or, if CENTRED, layer normalisation. `norm_wide` fits any length."""

import pavo as pv

M, N = pv.dims("M", "N")
F = pv.dtypes("F", pv.bf16, pv.f16, pv.f32)
P = pv.dtypes("P", pv.bf16, pv.f16, pv.f32)
PIECE = 8192  # Of a row that is too long for a block to hold.


@pv.inline
def tag_rows(x):
    pv.tag(x, lambda i, j: pv.Tag(row=i, col=j))


@pv.inline
def tag_columns(vector):
    if vector is not None:
        pv.tag(vector, lambda j: pv.Tag(col=j))


@pv.inline
def affine(values, weight, bias, start):
    """`values` has the columns from `start` on."""
    if weight is not None:
        values *= pv.load(weight.tile(start, values.shape[-1]))
    if bias is not None:
        values += pv.load(bias.tile(start, values.shape[-1]))
    return values


@pv.inline
def promise_rows(y, centred):
    pv.ensures(y, lambda i, j: pv.Tag(row=i, col=j))
    pv.ensures(y, lambda i, j: [pv.Tag(row=i, col=c) for c in range(N)])
    if centred:
        pv.ensures(y, lambda i, j: [pv.Tag(row=i, col=c) for c in range(N)], inner=True)


@pv.inline
def row_mean(tile):
    return pv.sum(tile, axis=1, keepdims=True) / N


@pv.inline
def standardise(values, eps, centred):
    """A tile of whole rows, less their means if `centred`, and the factor that normalises them."""
    if centred:
        real = pv.arange(values.shape[1])[None, :] < N
        values = pv.where(real, values - row_mean(values), 0.0)
    return values, pv.rsqrt(row_mean(values * values) + eps)


@pv.kernel(warps="WARPS")
def norm(
    x: pv.In[F, M, N],
    weight: pv.In[P, N] | None,
    bias: pv.In[P, N] | None,
    y: pv.Out[F, M, N],
    eps: pv.f32,
    CENTRED: pv.Const = True,
    ROWS: pv.Const = 1,
    BLOCK: pv.Const = 2048,
    WARPS: pv.Const = 4,
):
    pv.requires(N <= BLOCK)
    tag_rows(x)
    tag_columns(weight)
    tag_columns(bias)
    promise_rows(y, CENTRED)

    for item in pv.grid(pv.cdiv(M, ROWS)):
        corner, shape = (item * ROWS, 0), (ROWS, BLOCK)
        values, factor = standardise(pv.load(x.tile(corner, shape)).to(pv.f32), eps, CENTRED)
        pv.store(y.tile(corner, shape), affine(values * factor, weight, bias, 0))


@pv.inline
def piece(row, step):
    return pv.load(row.tile(step * PIECE, PIECE)).to(pv.f32)


@pv.inline
def centred_piece(row, step, mean):
    values = piece(row, step)
    if mean is None:
        return values
    return pv.where(step * PIECE + pv.arange(PIECE) < N, values - mean, 0.0)


@pv.inline
def mean_of_pieces(term):
    total = 0.0
    for step in range(pv.cdiv(N, PIECE)):
        total += pv.sum(term(step))
    return total / N


@pv.inline
def moments(row, eps, centred):
    """A long row's mean, or None, and the factor that normalises it."""
    mean = mean_of_pieces(lambda step: piece(row, step)) if centred else None
    return mean, pv.rsqrt(mean_of_pieces(lambda step: centred_piece(row, step, mean) ** 2) + eps)


@pv.kernel(warps=16)
def norm_wide(
    x: pv.In[F, M, N],
    weight: pv.In[P, N] | None,
    bias: pv.In[P, N] | None,
    y: pv.Out[F, M, N],
    eps: pv.f32,
    CENTRED: pv.Const = True,
):
    tag_rows(x)
    tag_columns(weight)
    tag_columns(bias)
    promise_rows(y, CENTRED)

    steps = pv.cdiv(N, PIECE)
    for row in pv.grid(M):
        mean, factor = moments(x[row], eps, CENTRED)
        for step in range(steps):
            last = steps - 1 - step  # The end of the row is the likeliest in L2.
            unit = centred_piece(x[row], last, mean) * factor
            pv.store(y[row].tile(last * PIECE, PIECE), affine(unit, weight, bias, last * PIECE))
