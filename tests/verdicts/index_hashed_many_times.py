"""Each round uses the last one twice, so the index has 2^26 paths."""

# verdict: proved
import pavo as pv

N = pv.dims("N")


@pv.kernel
def index_hashed_many_times(x: pv.In[pv.f32, 1024], y: pv.Out[pv.f32, N]):
    for i in pv.grid(N):
        k = i
        for _ in pv.static_range(26):
            k = ((k >> 3) ^ k) * 5 % 1024
        y[i] = x[k]
