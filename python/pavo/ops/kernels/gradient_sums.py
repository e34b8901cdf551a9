"""A block's work for the gradients of attention, on one sequence."""

import pavo as pv

from .bands import (
    LOG2_E,
    ROWS,
    D,
    F,
    G,
    declare_staging,
    hide,
    loading_role,
    math_role,
    own_rows,
    reach,
    ring,
    send,
    store_rows,
)

STATS = 4  # A query's log-sum-exp in base 2 and its mean dp, twice: TMA moves at least 16 bytes.
KEY_HEIGHT = 2 * ROWS


@pv.inline
def query_tiling():
    """Warpgroups, keys a step, and stages of keys and of values."""
    return (3, 64, 3, 3) if D == 64 else (2, 128, 2, 2) if D == 128 else (2, 64, 2, 1)


@pv.inline
def query_height():
    return query_tiling()[0] * ROWS


@pv.inline
def sum_over_keys(inputs, dq, scale, band, first):
    """`dq` for the queries of one head from `first` on."""
    q, k, v, do, stats = inputs
    groups, width, k_stages, v_stages = query_tiling()
    queries, grads = ring(1, groups * ROWS), ring(1, groups * ROWS)
    keys, values = ring(k_stages, width), ring(v_stages, width)
    staging = declare_staging(groups)
    start, steps = reach(band, first, groups * ROWS, len(k), width)

    with loading_role(groups):
        send(queries, q, first)
        send(grads, do, first)
        for step in range(steps):
            send(keys, k, start + step * width)
            send(values, v, start + step * width)

    with math_role(groups) as copy:
        row = first + ROWS * copy
        log, mean = [pv.load(stats.tile((row, e), (ROWS, 1))) for e in (0, 1)]
        query, grad = own_rows(queries, copy), own_rows(grads, copy)
        acc = pv.zeros((ROWS, D))
        for step in range(steps):
            key = keys.wait().data
            scores = pv.wgmma(query, key.T)
            dp = pv.wgmma(grad, values.wait().data.T)
            pv.wgmma_wait(1)
            scores = hide(scores * (scale * LOG2_E) - log, band, row, start + step * width, len(k))
            p = pv.exp2(scores)
            pv.wgmma_wait(0)
            values.release()
            acc = pv.wgmma((p * (dp - mean)).to(F), key, acc)
            pv.wgmma_wait(0)
            keys.release()
        queries.release()
        grads.release()
        store_rows(dq, row, (acc * scale).to(F), staging, copy)


@pv.inline
def key_tiling(with_dk):
    """Queries a step, and stages of queries and of their gradients."""
    if D == 256:
        return (64, 2, 1) if with_dk else (80, 2, 2)
    return (128, 3, 3) if D == 64 else (80, 3, 3)


@pv.inline
def sum_over_queries(inputs, outputs, scale, band, first, head):
    """`dk` and `dv` for one head's keys from `first` on. Its queries are G heads from `head` on.

    The scores are transposed, so that they can be left operands from registers.
    """
    (q, k, v, do, stats), (dk, dv) = inputs, outputs
    width, q_stages, do_stages = key_tiling(dk is not None)
    keys = ring(1, KEY_HEIGHT)
    values = None if dk is None else ring(1, KEY_HEIGHT)
    queries = pv.pipe(
        q_stages,
        data=pv.shared(F, (width, D), swizzle=128),
        stats=pv.shared(pv.f32, (width, STATS)),
    )
    grads = ring(do_stages, width)
    staging = declare_staging(2)
    start, steps = reach(band, first, KEY_HEIGHT, len(q), width)

    with loading_role(2):
        send(keys, k, first)
        if dk is not None:
            send(values, v, first)
        for h in range(head, head + G):
            for step in range(steps):
                slot, corner = queries.acquire(), (start + step * width, 0)
                pv.tma_load(slot.data, q[:, h].tile(corner, (width, D)))
                pv.tma_load(slot.stats, stats[:, h].tile(corner, (width, STATS)))
                queries.commit()
                send(grads, do[:, h], corner[0])

    with math_role(2) as copy:
        row, key = first + ROWS * copy, own_rows(keys, copy)
        value = None if dk is None else own_rows(values, copy)
        k_sums, v_sums = pv.zeros((ROWS, D)), pv.zeros((ROWS, D))
        # Only long products are worth starting before the last of the arithmetic.
        dv_early, dv_late = dv is not None and D > 64, dv is not None and D == 64
        for _ in range(G):
            for step in range(steps):
                slot = queries.wait()
                scores = pv.wgmma(key, slot.data.T)
                grad = grads.wait().data
                if dk is not None:
                    dp = pv.wgmma(value, grad.T)
                pv.wgmma_wait(0 if dk is None else 1)
                log = pv.load(slot.stats[:, 0])[None, :]
                p = pv.exp2(hide(scores * (scale * LOG2_E) - log, band, row, start + step * width))
                if dv_early:
                    v_sums = pv.wgmma(p.to(F), grad, v_sums)
                if dk is not None:
                    pv.wgmma_wait(1 if dv_early else 0)
                    if dv is None:
                        grads.release()
                    ds = (p * (dp - pv.load(slot.stats[:, 1])[None, :])).to(F)
                if dv_late:
                    v_sums = pv.wgmma(p.to(F), grad, v_sums)
                if dk is not None:
                    k_sums = pv.wgmma(ds, slot.data, k_sums)
                pv.wgmma_wait(0)
                queries.release()
                if dv is not None or dk is None:
                    grads.release()
        keys.release()
        if dk is not None:
            values.release()
            store_rows(dk, row, (k_sums * scale).to(F), staging, copy)
        if dv is not None:
            store_rows(dv, row, v_sums.to(F), staging, copy)
