"""Nothing says that two rows go to different slots."""

# verdict: refuted
import pavo as pv

M, S = pv.dims("M", "S")


@pv.kernel
def scatter_with_repeats(x: pv.In[pv.f32, M], slot: pv.In[pv.i32, M], cache: pv.InOut[pv.f32, S]):
    pv.requires(all(0 <= slot[i] < S for i in range(M)))
    # fix: pv.requires(all(slot[i] != slot[j] for i in range(M) for j in range(i)))
    for i in pv.grid(M):
        cache[slot[i]] = x[i]  # finding: race
