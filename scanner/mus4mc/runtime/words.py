"""Load and store 64-bit words inside kernels, at any byte of an array. Neither checks the array's end."""

from typing import Any

from llvmlite import ir
from numba import types

from mus4mc.runtime.jit import intrinsic


def _word_at(context: Any, builder: Any, array_type: Any, array: Any, at: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), ir.IntType(64).as_pointer())


@intrinsic
def load_word(_: Any, array: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_word_at(context, builder, array, *args), align=1)

    return types.uint64(array, types.int64), emit


@intrinsic
def store_word(_: Any, array: Any, at: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _word_at(context, builder, array, *args[:2]), align=1)

    return types.void(array, types.int64, types.uint64), emit
