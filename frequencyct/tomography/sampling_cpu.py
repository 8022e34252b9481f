"""The sum of `sampling`, compiled by numba for the CPU.

Threads share no output, and each output is summed in a fixed order, so the result does not depend
on the thread count.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from frequencyct.tomography.symmetry import LANES

Array = NDArray[np.float32]

_BLOCK = 512  # Points whose sums stay in the first-level cache.
_BAND = 8  # Lines that stay in the second-level cache.
_TAPS_PER_THREAD = 2**19  # Below this a thread costs more than it saves.


def run(
    points: torch.Tensor,
    coefficients: torch.Tensor,
    padded: torch.Tensor,
    values: torch.Tensor,
    transpose: bool,
) -> None:
    """Add the sum into ``values``, or its transpose into ``padded``."""
    x, y = points.numpy()
    table, lines, sums = coefficients.numpy(), padded.numpy(), values.numpy()
    threads = max(1, min(torch.get_num_threads(), len(x) * len(table) // _TAPS_PER_THREAD))

    def work(part: int) -> None:
        if transpose:
            own = slice(len(table) * part // threads, len(table) * (part + 1) // threads)
            _kernel(x, y, table[own], lines[own], sums, True)
        else:
            own = slice(len(x) * part // threads, len(x) * (part + 1) // threads)
            _kernel(x[own], y[own], table, lines, sums[own], False)

    with ThreadPoolExecutor(threads) as pool:
        others = pool.map(work, range(1, threads))
        work(0)
        list(others)


@intrinsic
def _add_lanes(_typing: Any, target: Any, i: Any, source: Any, j: Any, w: Any) -> Any:
    """``target[i] += w * source[j]`` on rows of LANES floats, as one vector operation.

    numba unrolls a loop this short into scalar code, which is several times slower.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), LANES)

        def row(argument: int) -> Any:
            array = context.make_array(signature.args[argument])(context, builder, args[argument])
            rows = builder.bitcast(array.data, vector.as_pointer())
            return builder.gep(rows, [args[argument + 1]])

        first = builder.insert_element(vector(ir.Undefined), args[4], ir.IntType(32)(0))
        weights = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))
        product = builder.fmul(weights, builder.load(row(2), align=4), flags=["contract"])
        total = builder.fadd(builder.load(row(0), align=4), product, flags=["contract"])
        builder.store(total, row(0), align=4)

    return types.void(target, types.int64, source, types.int64, types.float32), generate


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "nnan", "nsz"})
def _kernel(x: Array, y: Array, table: Array, lines: Array, sums: Array, transpose: bool) -> None:
    zero, one, end = np.float32(0), np.float32(1), np.float32(lines.shape[1] - 2)
    index = np.empty(_BLOCK, np.int32)
    left, right = np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.float32)
    for band in range(0, len(table), _BAND):
        for start in range(0, len(x), _BLOCK):
            stop = min(start + _BLOCK, len(x))
            xs, ys, block = x[start:stop], y[start:stop], sums[start:stop]
            for k in range(band, min(band + _BAND, len(table))):
                a, b, c, d, e = table[k, 0], table[k, 1], table[k, 2], table[k, 3], table[k, 4]
                line = lines[k]
                for p in range(len(xs)):
                    inverse = one / (one + d * xs[p] + e * ys[p])
                    position = min(max((a * xs[p] + b * ys[p]) * inverse + (c + one), zero), end)
                    whole = np.int32(position)
                    index[p] = whole
                    right[p] = (position - np.float32(whole)) * inverse * inverse
                    left[p] = inverse * inverse - right[p]
                if transpose:
                    for p in range(len(xs)):
                        i, w0, w1 = index[p], left[p], right[p]
                        _add_lanes(line, i, block, p, w0)
                        _add_lanes(line, i + 1, block, p, w1)
                else:
                    for p in range(len(xs)):
                        i, w0, w1 = index[p], left[p], right[p]
                        _add_lanes(block, p, line, i, w0)
                        _add_lanes(block, p, line, i + 1, w1)
