"""A pipe guards a plain buffer only if its ring is no deeper than the buffer."""

# verdict: refuted
import pavo as pv

M = pv.dims("M")


@pv.kernel
def buffer_guarded_by_pipe(x: pv.In[pv.f32, M, 128]):
    stages = 2  # fix: stages = 1
    row = pv.shared(pv.f32, (128,))
    turn = pv.pipe(stages, unused=pv.shared(pv.f32, (1,)))
    for i in pv.grid(M, persistent=True):
        with pv.role("write", warps=1):
            turn.acquire()
            pv.store(row[pv.arange(128)], pv.load(x[i, pv.arange(128)]))  # finding: race
            turn.commit()
        with pv.role("clear", warps=1):
            turn.wait()
            pv.store(row[pv.arange(128)], pv.zeros((128,), pv.f32))
            turn.release()
