"""The tail is dropped unless it is all there is."""

# verdict: refuted
import pavo as pv

M, N = pv.dims("M", "N")


@pv.kernel(warps=1)
def total(x: pv.In[pv.f32, M, N], y: pv.Out[pv.f32, M]):
    pv.tag(x, lambda i, j: pv.Tag(row=i, col=j))
    pv.ensures(y, lambda i: [pv.Tag(row=i, col=c) for c in range(N)])
    for row in pv.grid(M):
        even, odd = 0.0, 0.0
        for pair in range(N // 2):
            even, odd = even + x[row, 2 * pair], odd + x[row, 2 * pair + 1]
        if N == 1:  # fix: if N % 2 == 1:
            even = even + x[row, N - 1]
        y[row] = even + odd  # finding: coverage
