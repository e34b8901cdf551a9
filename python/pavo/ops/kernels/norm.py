"""RMS normalisation of rows or, if CENTRED, layer normalisation; and their gradients."""

import pavo as pv

M, N, PARTS = pv.dims("M", "N", "PARTS")
F = pv.dtypes("F", pv.bf16, pv.f16, pv.f32)
P = pv.dtypes("P", pv.bf16, pv.f16, pv.f32)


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


@pv.kernel(warps="WARPS")
def norm_wide(
    x: pv.In[F, M, N],
    weight: pv.In[P, N] | None,
    bias: pv.In[P, N] | None,
    y: pv.Out[F, M, N],
    eps: pv.f32,
    CENTRED: pv.Const = True,
    BLOCK: pv.Const = 2048,
    WARPS: pv.Const = 4,
):
    tag_rows(x)
    tag_columns(weight)
    tag_columns(bias)
    promise_rows(y, CENTRED)

    steps = pv.cdiv(N, BLOCK)
    for row in pv.grid(M):

        def part(tensor, step):
            return pv.load(tensor.tile(step * BLOCK, BLOCK)).to(pv.f32)

        if CENTRED:
            total = 0.0
            for step in range(steps):
                total += pv.sum(part(x[row], step))
            mean = total / N

        def centred(step):
            values = part(x[row], step)
            if CENTRED:
                values = pv.where(step * BLOCK + pv.arange(BLOCK) < N, values - mean, 0.0)
            return values

        squares = 0.0
        for step in range(steps):
            values = centred(step)
            squares += pv.sum(values * values)
        factor = pv.rsqrt(squares / N + eps)
        for step in range(steps):
            last = steps - 1 - step
            result = affine(centred(last) * factor, weight, bias, last * BLOCK)
            pv.store(y[row].tile(last * BLOCK, BLOCK), result)


@pv.kernel(warps="WARPS")
def norm_backward(
    dy: pv.In[F, M, N],
    x: pv.In[F, M, N],
    weight: pv.In[P, N] | None,
    dx: pv.Out[F, M, N],
    dweight: pv.Out[pv.f32, PARTS, N] | None,
    dbias: pv.Out[pv.f32, PARTS, N] | None,
    eps: pv.f32,
    CENTRED: pv.Const = True,
    ROWS: pv.Const = 1,
    BLOCK: pv.Const = 2048,
    WARPS: pv.Const = 4,
    AHEAD: pv.Const = True,
):
    share = pv.cdiv(M, PARTS * ROWS) * ROWS

    def rows_of(part, j):
        return [pv.Tag(row=i, col=j) for i in range(part * share, min(M, (part + 1) * share))]

    pv.requires(N <= BLOCK)
    tag_rows(dy)
    tag_rows(x)
    tag_columns(weight)
    promise_rows(dx, True)
    for sums in (dweight, dbias):
        if sums is not None:
            pv.ensures(sums, rows_of)

    for part in pv.grid(PARTS):
        start, shape = part * share, (ROWS, BLOCK)
        weight_sums, bias_sums = pv.zeros(shape), pv.zeros(shape)
        if AHEAD:
            next_x, next_dy = pv.load(x.tile((start, 0), shape)), pv.load(dy.tile((start, 0), shape))
        for row in range(start, min(M, start + share), ROWS):
            if AHEAD:
                values, grad = next_x.to(pv.f32), next_dy.to(pv.f32)
                next_x = pv.load(x.tile((row + ROWS, 0), shape))
                next_dy = pv.load(dy.tile((row + ROWS, 0), shape))
            else:
                values = pv.load(x.tile((row, 0), shape)).to(pv.f32)
                grad = pv.load(dy.tile((row, 0), shape)).to(pv.f32)
            values, factor = standardise(values, eps, CENTRED)
            unit, pull = values * factor, affine(grad, weight, None, 0)
            weight_sums += grad * unit
            slope = row_mean(pull * unit)
            bias_sums += grad
            if CENTRED:
                pull -= row_mean(pull)
            pv.store(dx.tile((row, 0), shape), (pull - unit * slope) * factor)
        for target, sums in ((dweight, weight_sums), (dbias, bias_sums)):
            if target is not None:
                pv.store(target[part].tile(0, BLOCK), pv.sum(sums, axis=0))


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
