"""Selected attention in the order of Native Sparse Attention, in the notation of `selection.py`.

A block of threads keeps one token's heads, 16 for each warp, and streams the keys that it chose.
Nothing is merged, but each key is fetched for each token, and small groups leave the rows empty.
"""

import pavo as pv

from .bands import LOG2_E, D, F, G, H
from .selection import FLOOR, TOP, B, T, has_scores, tag_operands

RUN = 16  # Keys a step.
STAGES = 4


@pv.inline
def over_chosen_keys(chosen, cu, sequences, block):
    """Returns a function that lists a query's terms. Blocks that repeat differ in `choice`."""
    pv.tag(chosen, lambda h, t, s: pv.Tag(choice=s))

    def terms(t, h, tag):
        first = cu[sequences.find(t)]
        return [
            tag(s, first + chosen[h, t, s] * block + j)
            for s in range(TOP)
            for j in range(block)
            if chosen[h, t, s] >= 0 and first + chosen[h, t, s] * block + j <= t
        ]

    return terms


@pv.inline
def fold_chosen_keys(k, v, choices, first, t, block, state, fold):
    """Gives `fold(state, keys, values, is_seen)` each run of the chosen blocks in turn."""
    keys, values = [pv.shared(F, (STAGES, RUN, D), swizzle=128) for _ in (k, v)]
    runs = block // RUN
    steps, columns = TOP * runs, pv.arange(D)[None, :]

    def number_at(step):
        return pv.load(choices[step // runs], mask=step < steps, other=-1)

    def run_at(step, number, offsets):
        j = first + number * block + step % runs * RUN + offsets
        return j, (number >= 0) & (j <= t)

    def fetch(step, number):
        j, is_seen = run_at(step, number, pv.arange(RUN)[:, None])
        pv.copy_async(keys[step % STAGES], k[j, columns], mask=is_seen)
        pv.copy_async(values[step % STAGES], v[j, columns], mask=is_seen)

    for early in range(STAGES - 1):
        if early < steps:
            fetch(early, number_at(early))
        pv.copy_commit()

    for step in range(steps):
        ahead = step + STAGES - 1
        number, next_number = number_at(step), number_at(ahead)
        pv.copy_wait(STAGES - 2)
        pv.sync()
        if ahead < steps:
            fetch(ahead, next_number)
        pv.copy_commit()
        _, is_seen = run_at(step, number, pv.arange(RUN)[None, :])
        state = fold(state, keys[step % STAGES], values[step % STAGES], is_seen)
    return state


@pv.inline
def sum_over_chosen_keys(inputs, selection, dq, scale, block, warps):
    """The launch for `dq`."""
    (q, k, v, do, stats), (chosen, cu, sequences) = inputs, selection
    height, columns = 16 * warps, pv.arange(D)[None, :]
    for h, t, piece in pv.grid(H, T, pv.cdiv(G, height)):
        members = piece * height + pv.arange(height)[:, None]
        is_member = members < G
        query, grad = [pv.load(each[t, h, members, columns], mask=is_member) for each in (q, do)]
        log, mean = [pv.load(stats[t, h, members, e], mask=is_member) for e in (0, 1)]

        def fold(acc, keys, values, is_seen):
            scores = pv.mma(query, pv.load(keys).T) * (scale * LOG2_E)
            p = pv.exp2(pv.where(is_seen, scores - log, -pv.inf))
            slopes = p * (pv.mma(grad, pv.load(values).T) - mean)
            return pv.mma(slopes.to(F), pv.load(keys), acc)

        first, zeros = cu[sequences.find(t)], pv.zeros((height, D))
        acc = fold_chosen_keys(k[:, h], v[:, h], chosen[h, t], first, t, block, zeros, fold)
        pv.store(dq[t, h, members, columns], acc * scale, mask=is_member)


@pv.kernel(warps="WARPS")
def forward(
    q: pv.In[F, T, H, G, D],
    k: pv.In[F, T, H, D],
    v: pv.In[F, T, H, D],
    chosen: pv.In[pv.i32, H, T, TOP],
    cu: pv.In[pv.i32, B + 1],
    o: pv.Out[F, T, H, G, D],
    lse: pv.Out[pv.f32, H, G, T],
    scale: pv.f32,
    BLOCK: pv.Const = 64,
    WARPS: pv.Const = 1,
):
    """`lse` is in base 2."""
    sequences = pv.offsets(cu, T)
    tag_operands(q, k, v)
    terms = over_chosen_keys(chosen, cu, sequences, BLOCK)
    pv.ensures(
        o,
        lambda t, h, g, d: terms(
            t, h, lambda s, j: pv.Tag(query=t, head=h, member=g, choice=s, key=j, d=d)
        ),
    )
    pv.ensures(
        lse,
        lambda h, g, t: terms(
            t, h, lambda s, j: pv.Tag(query=t, head=h, member=g, choice=s, key=j)
        ),
    )
    has_scores(o)

    height, columns = 16 * WARPS, pv.arange(D)[None, :]
    for h, t, piece in pv.grid(H, T, pv.cdiv(G, height)):
        members = piece * height + pv.arange(height)[:, None]
        query = pv.load(q[t, h, members, columns], mask=members < G)

        def fold(state, keys, values, is_seen):
            top, total, acc = state
            scores = pv.mma(query, pv.load(keys).T) * (scale * LOG2_E)
            scores = pv.where(is_seen, scores, -pv.inf)
            new_top = pv.maximum(top, pv.max(scores, axis=1, keepdims=True))
            rescale, weights = pv.exp2(top - new_top), pv.exp2(scores - new_top)
            total = total * rescale + pv.sum(weights, axis=1, keepdims=True)
            return new_top, total, pv.mma(weights.to(F), pv.load(values), acc * rescale)

        state = pv.full((height, 1), FLOOR, pv.f32), pv.zeros((height, 1)), pv.zeros((height, D))
        first = cu[sequences.find(t)]
        top, total, acc = fold_chosen_keys(
            k[:, h], v[:, h], chosen[h, t], first, t, BLOCK, state, fold
        )
        total = pv.maximum(total, 1e-30)
        pv.store(o[t, h, members, columns], acc * (1 / total), mask=members < G)
        pv.store(lse[h, members, t], top + pv.log2(total), mask=members < G)
