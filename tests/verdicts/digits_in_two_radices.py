"""A footprint and a loop cut one index into different digits."""

# verdict: proved
import pavo as pv

N = pv.dims("N")


@pv.kernel
def digits_in_two_radices(sizes: pv.In[pv.i32, N], y: pv.Out[pv.f32, 1024 * N]):
    pv.requires(all(0 <= sizes[i] <= 1024 for i in range(N)))
    pv.writes(y, lambda r: r % 1024 // 64 * 64 < sizes[r // 1024])
    for i, half in pv.grid(N, 2):
        for step in range(pv.cdiv(sizes[i] - 64 * half, 128)):
            pv.store(y.tile(1024 * i + 128 * step + 64 * half, 64), 0.0)
