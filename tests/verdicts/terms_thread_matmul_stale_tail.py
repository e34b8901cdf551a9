"""The ragged tail keeps the previous trip's tile."""

# verdict: refuted
import pavo as pv

M, N, K = pv.dims("M", "N", "K")


@pv.kernel(warps=8)
def matmul(a: pv.In[pv.f32, M, K], b: pv.In[pv.f32, K, N], c: pv.Out[pv.f32, M, N]):
    pv.tag(a, lambda m, k: pv.Tag(m=m, k=k))
    pv.tag(b, lambda k, n: pv.Tag(n=n, k=k))
    pv.ensures(c, lambda m, n: [pv.Tag(m=m, n=n, k=k) for k in range(K)])
    xs, ys = pv.shared(pv.f32, (16, 16)), pv.shared(pv.f32, (16, 16))
    for i, j in pv.grid(pv.cdiv(M, 16), pv.cdiv(N, 16)):
        ty, tx = pv.thread_id() // 16, pv.thread_id() % 16
        row, col = i * 16 + ty, j * 16 + tx
        acc = 0.0
        xs[ty, tx] = 0.0
        ys[ty, tx] = 0.0
        for first in range(0, K, 16):
            if row < M and first + tx < K:
                xs[ty, tx] = a[row, first + tx]
            if first + ty < K and col < N:
                ys[ty, tx] = b[first + ty, col]
            pv.sync()
            for k in range(16):
                acc = acc + xs[ty, k] * ys[k, tx]
            pv.sync()
        if row < M and col < N:
            c[row, col] = acc  # finding: coverage
