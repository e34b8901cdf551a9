"""Row sums, one warp a row, by shuffles."""

import pavo as pv

M, N = pv.dims("M", "N")


@pv.kernel(warps=4)
def warp_sum(x: pv.In[pv.f32, M, N], y: pv.Out[pv.f32, M]):
    pv.tag(x, lambda i, j: pv.Tag(row=i, col=j))
    pv.ensures(y, lambda i: [pv.Tag(row=i, col=c) for c in range(N)])

    for block in pv.grid(pv.cdiv(M, 4)):
        lane, row = pv.thread_id() % 32, block * 4 + pv.thread_id() // 32
        if row < M:
            total = 0.0
            for col in range(lane, N, 32):
                total += x[row, col]
            for mask in (16, 8, 4, 2, 1):
                total += pv.shuffle_xor(total, mask)
            if lane == 0:
                y[row] = total
