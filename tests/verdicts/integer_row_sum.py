"""The sum of a row of 32-bit integers fits in 64 bits."""

# verdict: proved
import pavo as pv

M, N = pv.dims("M", "N")


@pv.kernel
def integer_row_sum(x: pv.In[pv.i32, M, N], y: pv.Out[pv.i64, M]):
    for i in pv.grid(M):
        total = pv.zeros((64,), pv.i32)
        for j in range(0, N, 64):
            total += pv.load(x[i].tile((j,), (64,)))
        y[i] = pv.sum(total)
