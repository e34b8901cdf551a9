"""Attention of one query a sequence over a paged cache, with the keys split among blocks.

`plan_splits` deals W splits out among the sequences by length, `attend_split` attends to the keys
of each split, and `merge_splits` weighs the results by their log-sum-exp. Without a plan, every
sequence has the same number of splits.
"""

import pavo as pv

B, H, G, W, PAGES, SLOTS, ENTRIES = pv.dims("B", "H", "G", "W", "PAGES", "SLOTS", "ENTRIES")
D = pv.dims("D", values=(128, 64, 256))
F = pv.dtypes("F", pv.bf16, pv.f16)
RESULT = pv.dtypes("RESULT", pv.f32, pv.bf16, pv.f16)
RUN = 16  # Keys a step. Splits start at multiples of it.
STAGES = 4
LOG2_E = 1.4426950408889634
WEIGHTLESS = -3e38  # The log-sum-exp of an empty split. Being finite, it needs no special case.


@pv.kernel(warps="WARPS")
def attend_split(
    q: pv.In[F, B, H * G, D],
    k: pv.In[F, PAGES, SLOTS, H, D],
    v: pv.In[F, PAGES, SLOTS, H, D],
    table: pv.In[pv.i32, B, ENTRIES],
    lengths: pv.In[pv.i32, B],
    plan: pv.In[pv.i32, W, 3] | None,
    o: pv.Out[RESULT, W, H * G, D],
    lse: pv.Out[pv.f32, W, H * G] | None,
    scale: pv.f32,
    splits: pv.i32 = 1,
    spare_page: pv.i32 = -1,
    spare_slot: pv.i32 = 0,
    PAGE: pv.Const = 16,
    WARPS: pv.Const = 1,
):
    """Only the contract reads `spare_page` and `spare_slot`. They name any page's unused tail."""

    def span(w):
        if plan is not None:
            b, start, stop = plan[w, 0], plan[w, 1], plan[w, 2]
        else:
            b = w // splits
            start, stop = [
                (w % splits + end) * pv.cdiv(lengths[b], RUN) // splits for end in (0, 1)
            ]
        return b, start * RUN, min(stop * RUN, lengths[b])

    def entries(b):
        return pv.cdiv(lengths[b], PAGE)

    def cached(page, slot, tag):
        return pv.garbage if page == spare_page and slot >= spare_slot else tag

    pv.requires(SLOTS == PAGE)
    if plan is not None:
        pv.requires(all(0 <= plan[w, 0] < B and 0 <= plan[w, 1] for w in range(W)))
    else:
        pv.requires(W == B * splits)
    pv.requires(all(0 <= lengths[b] <= ENTRIES * PAGE for b in range(B)))
    pv.requires(all(0 <= table[b, i] < PAGES for b in range(B) for i in range(entries(b))))
    pv.requires(
        all(
            table[b, i] != spare_page or min(PAGE, lengths[b] - i * PAGE) <= spare_slot
            for b in range(B)
            for i in range(entries(b))
        )
    )
    pv.tag(q, lambda b, h, c: pv.Tag(b=b, head=h, group=h // G, c=c))
    pv.tag(k, lambda p, s, g, c: cached(p, s, pv.Tag(page=p, slot=s, group=g, c=c)))
    pv.tag(v, lambda p, s, g, d: cached(p, s, pv.Tag(page=p, slot=s, group=g, d=d)))
    pv.tag(table, lambda b, i: pv.Tag(b=b, entry=i) if i < entries(b) else pv.garbage)
    pv.ensures(
        o,
        lambda w, h, d: [
            pv.Tag(
                b=span(w)[0],
                head=h,
                entry=j // PAGE,
                page=table[span(w)[0], j // PAGE],
                slot=j % PAGE,
                d=d,
            )
            for j in range(span(w)[1], span(w)[2])
        ],
    )
    pv.ensures(o, lambda w, h, d: [pv.Tag(c=c) for c in range(D)], inner=True)
    if lse is not None:
        pv.ensures(
            lse,
            lambda w, h: [
                pv.Tag(b=span(w)[0], head=h, entry=j // PAGE, slot=j % PAGE)
                for j in range(span(w)[1], span(w)[2])
            ],
        )
        pv.ensures(lse, lambda w, h: [pv.Tag(c=c) for c in range(D)], inner=True)

    BM = 16 * WARPS
    keys = pv.shared(F, (STAGES, RUN, D), swizzle=128)
    values = pv.shared(F, (STAGES, RUN, D), swizzle=128)
    for w, part, h in pv.grid(W, pv.cdiv(G, BM), H):
        b, start, stop = span(w)
        steps = pv.cdiv(stop - start, RUN)
        members = part * BM + pv.arange(BM)[:, None]
        columns = pv.arange(D)[None, :]

        def pages_of(step):
            j = start + step * RUN + (0 if PAGE % RUN == 0 else pv.arange(RUN)[:, None])
            return pv.load(table[b, j // PAGE], mask=j < stop)

        def fetch(step, pages):
            j = start + step * RUN + pv.arange(RUN)[:, None]
            pv.copy_async(keys[step % STAGES], k[pages, j % PAGE, h, columns], mask=j < stop)
            pv.copy_async(values[step % STAGES], v[pages, j % PAGE, h, columns], mask=j < stop)

        for early in range(STAGES - 1):
            if early < steps:
                fetch(early, pages_of(early))
            pv.copy_commit()

        query = pv.load(q[b, h * G + members, columns], mask=members < G)
        top, total = pv.full((BM,), -pv.inf, pv.f32), pv.zeros((BM,), pv.f32)
        acc = pv.zeros((BM, D), pv.f32)
        for step in range(steps):
            ahead = step + STAGES - 1
            pages = pages_of(ahead)
            pv.copy_wait(STAGES - 2)
            pv.sync()
            if ahead < steps:
                fetch(ahead, pages)
            pv.copy_commit()

            scores = pv.mma(query, pv.load(keys[step % STAGES]).T) * (scale * LOG2_E)
            scores = pv.where(start + step * RUN + pv.arange(RUN)[None, :] < stop, scores, -pv.inf)
            new_top = pv.maximum(top, pv.max(scores, axis=1))
            rescale, weights = pv.exp2(top - new_top), pv.exp2(scores - new_top[:, None])
            top, total = new_top, total * rescale + pv.sum(weights, axis=1)
            acc = pv.mma(weights.to(F), pv.load(values[step % STAGES]), acc * rescale[:, None])

        mean = pv.where(start < stop, acc / total[:, None], 0.0)
        pv.store(o[w, h * G + members, columns], mean, mask=members < G)
        if lse is not None:
            log = pv.where(start < stop, top + pv.log2(total), WEIGHTLESS)
            pv.store(lse[w, h * G + members], log[:, None], mask=members < G)


@pv.kernel(warps="WARPS")
def merge_splits(
    parts: pv.In[pv.f32, W, H, D],
    lse: pv.In[pv.f32, W, H],
    first: pv.In[pv.i32, B + 1] | None,
    o: pv.Out[F, B, H, D],
    splits: pv.i32 = 1,
    SPLITS: pv.Const = 128,
    COLUMNS: pv.Const = 32,
    WARPS: pv.Const = 8,
):
    def first_of(b):
        return b * splits if first is None else first[b]

    if first is not None:
        pv.requires(all(0 <= first[b] < first[b + 1] <= W for b in range(B)))
    else:
        pv.requires(W == B * splits)
    pv.tag(parts, lambda w, h, d: pv.Tag(split=w, head=h, d=d))
    pv.tag(lse, lambda w, h: pv.Tag(split=w, head=h))
    pv.ensures(
        o,
        lambda b, h, d: [pv.Tag(split=w, head=h, d=d) for w in range(first_of(b), first_of(b + 1))],
    )

    for b, h, piece in pv.grid(B, H, D // COLUMNS):
        stop = first_of(b + 1)
        columns = piece * COLUMNS + pv.arange(COLUMNS)
        top, total, acc = -pv.inf, 0.0, pv.zeros((COLUMNS,))
        for split in range(first_of(b), stop, SPLITS):
            w = split + pv.arange(SPLITS)
            logs = pv.load(lse[w, h], mask=w < stop, other=-pv.inf)
            values = pv.load(parts[w[:, None], h, columns[None, :]], mask=w[:, None] < stop)
            new_top = pv.maximum(top, pv.max(logs))
            rescale, weights = pv.exp2(top - new_top), pv.exp2(logs - new_top)
            top, total = new_top, total * rescale + pv.sum(weights)
            acc = acc * rescale + pv.sum(values * weights[:, None], axis=0)
        pv.store(o[b, h, columns], acc / total)


@pv.kernel(warps=4)
def plan_splits(
    lengths: pv.In[pv.i32, B], first: pv.Out[pv.i32, B + 1], plan: pv.Out[pv.i32, W, 3]
):
    """Each sequence gets one split, and of the others a share in proportion to its length.

    Those of sequence b start at first[b]. A row of `plan` is a sequence and a range of its runs.
    """
    pv.requires(B <= W)
    SPLITS, CHUNK = 4, 128

    for item in pv.grid(pv.cdiv(W, SPLITS)):
        total = 0
        for start in range(0, B, CHUNK):
            total += pv.sum(pv.load(lengths.tile(start, CHUNK)))
        rate = (W - B) / max(total, 1)

        w = item * SPLITS + pv.arange(SPLITS)
        before, owner = 0, pv.zeros((SPLITS,), pv.i32)
        low, high = pv.zeros((SPLITS,), pv.i32), pv.zeros((SPLITS,), pv.i32) + W
        for start in range(0, B, CHUNK):
            following = start + 1 + pv.arange(CHUNK)
            keys = pv.load(lengths.tile(start, CHUNK))
            share = ((before + pv.cumsum(keys)) * rate + 0.5).to(pv.i32)
            share = pv.maximum(0, pv.minimum(share, W - B))
            ends = pv.where(following < B, following + share, W)
            if item == 0:
                pv.store(first.tile(start + 1, CHUNK), ends)
            passed = ends[None, :] <= w[:, None]
            owner += pv.sum(pv.where(passed, 1, 0), axis=1)
            low = pv.maximum(low, pv.max(pv.where(passed, ends[None, :], 0), axis=1))
            high = pv.minimum(high, pv.min(pv.where(passed, W, ends[None, :]), axis=1))
            before += pv.sum(keys)
        if item == 0:
            first[0] = 0

        owner = pv.maximum(0, pv.minimum(owner, B - 1))
        runs, count = pv.cdiv(pv.load(lengths[owner]), RUN), pv.maximum(high - low, 1)
        pv.store(plan[w, 0], owner, mask=w < W)
        pv.store(plan[w, 1], ((w - low) * runs // count).to(pv.i32), mask=w < W)
        pv.store(plan[w, 2], ((w - low + 1) * runs // count).to(pv.i32), mask=w < W)
