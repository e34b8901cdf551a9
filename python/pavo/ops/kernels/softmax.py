"""Softmax along rows, and its gradient. The `wide` kernels read a row twice, and fit any length."""

import pavo as pv

M, N = pv.dims("M", "N")
F = pv.dtypes("F", pv.bf16, pv.f16, pv.f32)
LOG2_E = 1.4426950408889634


@pv.inline
def promise_rows(y):
    pv.ensures(y, lambda i, j: pv.Tag(row=i, col=j))
    pv.ensures(y, lambda i, j: [pv.Tag(row=i, col=c) for c in range(N)])


@pv.kernel(warps="WARPS")
def softmax(
    x: pv.In[F, M, N],
    y: pv.Out[F, M, N],
    ROWS: pv.Const = 1,
    BLOCK: pv.Const = 2048,
    WARPS: pv.Const = 4,
):
    pv.requires(N <= BLOCK)
    pv.tag(x, lambda i, j: pv.Tag(row=i, col=j))
    promise_rows(y)

    for item in pv.grid(pv.cdiv(M, ROWS)):
        rows, cols = item * ROWS + pv.arange(ROWS)[:, None], pv.arange(BLOCK)[None, :]
        inside = (rows < M) & (cols < N)
        scores = pv.load(x[rows, cols], mask=inside, other=-pv.inf).to(pv.f32)
        weights = pv.exp(scores - pv.max(scores, axis=1, keepdims=True))
        pv.store(y[rows, cols], weights * (1 / pv.sum(weights, axis=1, keepdims=True)), mask=inside)


@pv.kernel(warps="WARPS")
def softmax_wide(
    x: pv.In[F, M, N],
    y: pv.Out[F, M, N],
    DEPTH: pv.Const = 4,
    WIDTH: pv.Const = 1024,
    WARPS: pv.Const = 4,
):
    pv.tag(x, lambda i, j: pv.Tag(row=i, col=j))
    promise_rows(y)

    BLOCK = DEPTH * WIDTH
    steps = pv.cdiv(N, BLOCK)
    for row in pv.grid(M):
        offsets = pv.arange(DEPTH)[:, None] * WIDTH + pv.arange(WIDTH)[None, :]
        # Each column of the tile has its own maximum, so that the loop needs no barrier.
        tops, totals = pv.full((WIDTH,), -pv.inf, pv.f32), pv.zeros((WIDTH,))
        for step in range(steps):
            cols = step * BLOCK + offsets
            scores = pv.load(x[row, cols], mask=cols < N, other=-pv.inf).to(pv.f32)
            new_tops = pv.maximum(tops, pv.max(scores, axis=0))
            shift = pv.where(new_tops == -pv.inf, 0.0, new_tops)
            totals = totals * pv.exp(tops - shift) + pv.sum(pv.exp(scores - shift[None, :]), axis=0)
            tops = new_tops
        top = pv.max(tops)
        factor = 1 / pv.sum(totals * pv.exp(tops - top))
        for step in range(steps):
            cols = (
                steps - 1 - step
            ) * BLOCK + offsets  # The end of the row is the likeliest in L2.
            scores = pv.load(x[row, cols], mask=cols < N).to(pv.f32)
            pv.store(y[row, cols], pv.exp(scores - top) * factor, mask=cols < N)


@pv.kernel(warps="WARPS")
def softmax_backward(
    dy: pv.In[F, M, N],
    y: pv.In[F, M, N],
    dx: pv.Out[F, M, N],
    ROWS: pv.Const = 1,
    BLOCK: pv.Const = 2048,
    WARPS: pv.Const = 4,
):
    pv.requires(N <= BLOCK)
    pv.tag(dy, lambda i, j: pv.Tag(row=i, col=j))
    pv.tag(y, lambda i, j: pv.Tag(row=i, col=j))
    promise_rows(dx)

    for item in pv.grid(pv.cdiv(M, ROWS)):
        corner, shape = (item * ROWS, 0), (ROWS, BLOCK)
        grad = pv.load(dy.tile(corner, shape)).to(pv.f32)
        weights = pv.load(y.tile(corner, shape)).to(pv.f32)
        mean = pv.sum(grad * weights, axis=1, keepdims=True)
        pv.store(dx.tile(corner, shape), (grad - mean) * weights)


@pv.kernel(warps="WARPS")
def softmax_backward_wide(
    dy: pv.In[F, M, N],
    y: pv.In[F, M, N],
    dx: pv.Out[F, M, N],
    BLOCK: pv.Const = 2048,
    WARPS: pv.Const = 4,
):
    pv.tag(dy, lambda i, j: pv.Tag(row=i, col=j))
    pv.tag(y, lambda i, j: pv.Tag(row=i, col=j))
    promise_rows(dx)

    steps = pv.cdiv(N, BLOCK)
    for row in pv.grid(M):

        def part(tensor, step):
            return pv.load(tensor[row].tile(step * BLOCK, BLOCK)).to(pv.f32)

        products = pv.zeros((BLOCK,))
        for step in range(steps):
            products += part(dy, step) * part(y, step)
        mean = pv.sum(products)
        for step in range(steps):
            last = steps - 1 - step
            pv.store(dx[row].tile(last * BLOCK, BLOCK), (part(dy, last) - mean) * part(y, last))
