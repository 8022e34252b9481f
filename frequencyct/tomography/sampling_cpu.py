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
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

Array = NDArray[np.float32]

_BLOCK = 128  # Points whose taps stay in the first-level cache.
_BAND = 8  # Lines whose samples a point adds up in registers.
_TILE = 2**13  # Points whose sums stay in the second-level cache.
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
    lanes = (0,) * sums.shape[1]  # A tuple's length is known to the compiler.

    def work(part: int) -> None:
        if transpose:
            share = slice(len(table) * part // threads, len(table) * (part + 1) // threads)
            _kernel(x, y, table[share], lines[share], sums, lanes, True)
        else:
            share = slice(len(x) * part // threads, len(x) * (part + 1) // threads)
            _kernel(x[share], y[share], table, lines, sums[share], lanes, False)

    with ThreadPoolExecutor(threads) as pool:
        others = pool.map(work, range(1, threads))
        work(0)
        list(others)


def _taps(transpose: bool) -> Any:
    """One point's taps in a band, each on a whole row of lanes at once.

    numba makes scalar code of loops this short, which is several times slower.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        arrays = zip(signature.args[0], cgutils.unpack_tuple(builder, args[0]), strict=True)
        lines, sums, index, weights = (
            context.make_array(kind)(context, builder, array).data for kind, array in arrays
        )
        lanes, point, number = len(signature.args[1]), args[2], ir.IntType(64)

        def row(array: Any, at: Any, step: int, width: int) -> Any:
            first = builder.gep(array, [builder.mul(at, number(step))])
            return builder.bitcast(first, ir.VectorType(ir.FloatType(), width).as_pointer())

        def picked(vector: Any, places: list[int]) -> Any:
            order = ir.VectorType(ir.IntType(32), len(places))(places)
            return builder.shuffle_vector(vector, vector, order)

        def plus(total: Any, a: Any, b: Any) -> Any:
            return builder.fadd(total, builder.fmul(a, b, flags=["contract"]), flags=["contract"])

        point_sum = row(sums, point, lanes, lanes)
        total = ir.VectorType(ir.FloatType(), 2 * lanes)(None)
        value = builder.load(point_sum, align=4)
        for k in range(_BAND):
            tap = builder.add(point, number(k * _BLOCK))
            at = builder.zext(builder.load(builder.gep(index, [tap])), number)
            pair = builder.load(row(weights, tap, 2, 2), align=4)
            if transpose:
                for side in (0, 1):
                    target = row(lines, builder.add(at, number(side)), lanes, lanes)
                    added = plus(builder.load(target, align=4), picked(pair, [side] * lanes), value)
                    builder.store(added, target, align=4)
            else:  # The two samples lie side by side.
                both = builder.load(row(lines, at, lanes, 2 * lanes), align=4)
                total = plus(total, picked(pair, [0] * lanes + [1] * lanes), both)
        if not transpose:
            halves = (picked(total, list(range(k, k + lanes))) for k in (0, lanes))
            builder.store(builder.fadd(value, builder.fadd(*halves)), point_sum, align=4)

    return intrinsic(lambda _, arrays, lanes, p: (types.void(arrays, lanes, types.int64), generate))


_gather, _scatter = _taps(False), _taps(True)


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "nnan", "nsz"})
def _kernel(
    x: Array,
    y: Array,
    table: Array,
    lines: Array,
    sums: Array,
    lanes: tuple[int, ...],
    transpose: bool,
) -> None:
    zero, unity, end = np.float32(0), np.float32(1), np.float32(lines.shape[1] - 2)
    index = np.zeros((_BAND, _BLOCK), np.int32)
    weights = np.zeros((_BAND, 2 * _BLOCK), np.float32)
    for tile in range(0, len(x), _TILE):
        for band in range(0, len(table), _BAND):
            count = min(_BAND, len(table) - band)
            index[count:], weights[count:] = 0, 0  # These taps fall on the first line's padding.
            for start in range(tile, min(tile + _TILE, len(x)), _BLOCK):
                xs, ys = x[start : start + _BLOCK], y[start : start + _BLOCK]
                for k in range(count):
                    line, first = table[band + k], np.int32(k * lines.shape[1])
                    a, b, c, d, e = line[0], line[1], line[2] + unity, line[3], line[4]
                    for p in range(len(xs)):
                        inverse = unity / (unity + d * xs[p] + e * ys[p]) if d or e else unity
                        position = min(max((a * xs[p] + b * ys[p]) * inverse + c, zero), end)
                        whole, weight = np.int32(position), inverse * inverse
                        right = (position - np.float32(whole)) * weight
                        index[k, p] = first + whole
                        weights[k, 2 * p], weights[k, 2 * p + 1] = weight - right, right
                arrays = lines[band:], sums[start:], index, weights
                if transpose:
                    for p in range(len(xs)):
                        _scatter(arrays, lanes, p)
                else:
                    for p in range(len(xs)):
                        _gather(arrays, lanes, p)
