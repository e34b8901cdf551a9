"""What attention and its gradients share: which scores are visible, and how rows come and go.

There are H heads of keys, and G heads of queries for each. A query sees the keys from `left` before
it, if WINDOW, to `right` after it, counting from the ends of the two sequences.

A block keeps some rows and streams the columns past them. A band `(low, high)` makes a column
visible to a row if `low <= column - row <= high`. Either end may be None.
"""

import pavo as pv

B, SQ, SK, H, G = pv.dims("B", "SQ", "SK", "H", "G")
D = pv.dims("D", values=(128, 64, 256))
F = pv.dtypes("F", pv.bf16, pv.f16)
LOG2_E = 1.4426950408889634
ROWS = 64  # Of a warpgroup.


@pv.inline
def sees(ahead, left, right, windowed):
    """Whether a query sees a key that is `ahead` of it, when the sequences' ends are aligned."""
    return -left <= ahead <= right if windowed else ahead <= right


@pv.inline
def band_of_keys(queries, keys, left, right, windowed):
    shift = keys - queries
    return (shift - left if windowed else None), shift + right


@pv.inline
def band_of_queries(queries, keys, left, right, windowed):
    shift = queries - keys
    return shift - right, (shift + left if windowed else None)


@pv.inline
def reach(band, first, rows, columns, width):
    """The first column that these rows see, and how many steps of `width` cover the rest."""
    low, high = band
    start = 0 if low is None else max(min(first + low, columns), 0)
    stop = columns if high is None else max(min(first + rows + high, columns), 0)
    return start, max(pv.cdiv(stop - start, width), 1)


@pv.inline
def hide(scores, band, row, column, columns=None):
    """Sets scores to -inf outside the band and from `columns` on. Most tiles need no mask."""
    low, high = band
    width = scores.shape[1]
    down, across = pv.arange(ROWS)[:, None], pv.arange(width)[None, :]

    def near(edge):
        """The same edge within the tile, as a small integer."""
        return max(min(edge - column, width), -ROWS)

    if high is not None:
        if (row + high if columns is None else min(row + high, columns - 1)) < column + width - 1:
            last = width if columns is None else near(columns - 1)
            scores = pv.where(across <= pv.minimum(near(row + high) + down, last), scores, -pv.inf)
    if low is not None:
        if row + low + ROWS - 1 > column:
            scores = pv.where(across >= near(row + low) + down, scores, -pv.inf)
    return scores


@pv.inline
def ring(stages, rows):
    return pv.pipe(stages, data=pv.shared(F, (rows, D), swizzle=128))


@pv.inline
def declare_staging(groups):
    """The largest heads leave no room."""
    return pv.shared(F, (groups, ROWS, D), swizzle=128) if D < 256 else None


@pv.inline
def send(pipe, source, first, multicast=None):
    """Puts the rows of `source` from `first` on in the next slot."""
    target = pipe.acquire().data
    pv.tma_load(target, source.tile((first, 0), target.shape), multicast=multicast)
    pipe.commit()


@pv.inline
def own_rows(pipe, copy):
    """A warpgroup's part of the next slot."""
    whole = pipe.wait().data
    return whole.tile((ROWS * copy, 0), (ROWS, whole.shape[1]))


@pv.inline
def store_rows(target, row, values, staging, copy, column=0):
    """Through TMA, if there is room for a `staging` buffer."""
    box = target.tile((row, column), values.shape)
    if staging is None:
        pv.store(box, values)
    else:
        pv.tma_store_wait()
        pv.sync()
        pv.store(staging[copy], values)
        pv.sync()
        pv.tma_store(box, staging[copy])


@pv.inline
def loading_role(groups, lean=True):
    """A `lean` loader leaves two warpgroups all the registers that it can."""
    return pv.role("load", warps=4, registers=32 if groups == 3 else 24 if lean else 40)


@pv.inline
def math_role(groups, lean=True):
    registers = 160 if groups == 3 else 240 if lean else 232
    return pv.role("math", warps=4, copies=groups, registers=registers)
