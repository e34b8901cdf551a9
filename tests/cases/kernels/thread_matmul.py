"""c = a @ b written thread by thread, through shared tiles."""

import pavo as pv

M, N, K = pv.dims("M", "N", "K")
T = 16


@pv.kernel(warps=8)
def thread_matmul(a: pv.In[pv.f32, M, K], b: pv.In[pv.f32, K, N], c: pv.Out[pv.f32, M, N]):
    pv.tag(a, lambda m, k: pv.Tag(m=m, k=k))
    pv.tag(b, lambda k, n: pv.Tag(n=n, k=k))
    pv.ensures(c, lambda m, n: [pv.Tag(m=m, n=n, k=k) for k in range(K)])

    xs, ys = pv.shared(pv.f32, (T, T)), pv.shared(pv.f32, (T, T))
    for i, j in pv.grid(pv.cdiv(M, T), pv.cdiv(N, T)):
        tx, ty = pv.thread_id() % T, pv.thread_id() // T
        row, col = i * T + ty, j * T + tx
        acc = 0.0
        for first in range(0, K, T):
            if row < M and first + tx < K:
                xs[ty, tx] = a[row, first + tx]
            else:
                xs[ty, tx] = 0.0
            ys[ty, tx] = b[first + ty, col] if first + ty < K and col < N else 0.0
            pv.sync()
            for k in range(T):
                acc += xs[ty, k] * ys[k, tx]
            pv.sync()
        if row < M and col < N:
            c[row, col] = acc
