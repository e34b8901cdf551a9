"""The proofs use whole numbers, and the device at most 64 bits."""

# verdict: undecided
import pavo as pv

N = pv.dims("N")


@pv.kernel
def beyond_64_bits(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, N]):
    # fix: pv.requires(N <= 1000000)
    for i in pv.grid(N):
        y[i] = x[i * i * i % N]
