"""A small matrix product for numba kernels, which keeps its sums in the processor's vector registers.

numba does that by itself only for sizes that are known when it compiles, so each new width would cost seconds.
"""

from typing import Any

import numba
from llvmlite import binding, ir
from numba.core import cgutils
from numba.extending import intrinsic

ROWS = 4  # of the product, whose sums are held at once
LANES = 64 if binding.get_host_cpu_features().get("avx512f") else 16  # so that they fill about half of the registers
VECTOR = ir.VectorType(ir.FloatType(), LANES)
FAST = ["fast"]


def _multiply(_: Any, out: Any, left: Any, right: Any, adds: Any) -> Any:
    """`out = left @ right`, or `out += left @ right` if it `adds`, in float32.

    `left` is (R, K), where R is a multiple of `ROWS`. `right` (K, LANES) and `out` (R, LANES) are contiguous.
    """
    if not isinstance(adds, numba.types.BooleanLiteral):
        return None  # numba then asks again, with the value

    def write_code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        result, scalars, vectors = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:3], values, strict=False)
        )
        height, depth = cgutils.unpack_tuple(builder, scalars.shape)
        number = height.type

        def row_of(array: Any, index: Any) -> Any:
            return builder.gep(builder.bitcast(array.data, VECTOR.as_pointer()), [index])

        sums = [cgutils.alloca_once(builder, VECTOR) for _ in range(ROWS)]
        with cgutils.for_range_slice(builder, number(0), height, number(ROWS)) as (first, _):
            rows = [builder.add(first, number(offset)) for offset in range(ROWS)]
            for total in sums:
                builder.store(VECTOR(None), total)
            with cgutils.for_range(builder, depth) as step:
                vector = builder.load(row_of(vectors, step.index), align=4)
                for row, total in zip(rows, sums, strict=True):
                    place = cgutils.get_item_pointer(context, builder, left, scalars, [row, step.index])
                    term = builder.fmul(_repeated(builder, builder.load(place)), vector, flags=FAST)
                    builder.store(builder.fadd(builder.load(total), term, flags=FAST), total)
            for row, total in zip(rows, sums, strict=True):
                value = builder.load(total)
                if adds.literal_value:
                    value = builder.fadd(value, builder.load(row_of(result, row), align=4))
                builder.store(value, row_of(result, row), align=4)

    return numba.void(out, left, right, adds), write_code


multiply: Any = intrinsic(_multiply)


def _repeated(builder: Any, scalar: Any) -> Any:
    """A vector that has `scalar` in every lane."""
    index = ir.IntType(32)
    in_first_lane = builder.insert_element(VECTOR(None), scalar, index(0))
    return builder.shuffle_vector(in_first_lane, in_first_lane, ir.VectorType(index, LANES)(None))
