"""Cases within each limit, then beyond it: arithmetic and reductions."""

import numpy as np

from tests.support.tidl import (
    PLANE,
    ints,
)
from tests.targets.tidl.cases.builders import (
    CONVERTING,
    MATRIX,
    SIX_AXES,
    Variable,
    batch_norm,
    one,
    qdq_matmul,
)

CASES = {
    "two-operands": ([one("Sum", "x")], [one("Sum", "x", "x"), one("Max")]),
    "channel-vector": (
        [one("Add", np.ones(shape)) for shape in ((4, 1, 1), (12,), (12, 1), (12, 12))],
        [one("Add", np.ones((4, 1, 1)), shape=(1, 1, 12, 12))],
    ),
    "float-constant": (
        [one("Add", 2.0), one("Add", ints(2), dtype="int64")],
        [one("Add", np.int64(2), dtype="int64"), one("Sub", ints(2), dtype="int64")],
    ),
    "sub-operand": (
        [one("Sub", np.ones(12)).early, one("Sub", Variable(PLANE))],
        [one("Sub", np.ones((12, 12))).early, one("Sub", Variable(PLANE)).early],
    ),
    "clip-range": (
        [one("Clip", 0.0, 6.0), one("Clip", "", 1.0)],
        [one("Clip", 0.1, 6.0), one("Clip", -1.0, 0.0), one("Clip", Variable(()), 6.0)],
    ),
    "prelu-slope": (
        [one("PRelu", np.ones((4, 1, 1))), one("PRelu", np.ones(1))],
        [one("PRelu", np.ones(12)), one("PRelu", Variable((1,)))],
    ),
    "pow-exponent": ([one("Pow", 2.0)], [one("Pow", np.ones(12)), one("Pow", Variable(()))]),
    "cast-position": (
        [one("Cast", to=1, dtype="uint8").then("Relu").set(CONVERTING)],
        [one("Cast", to=1, dtype="int32", after="Abs").then("Relu").set(CONVERTING)],
    ),
    "cast-conversion": (
        [one("Cast", to=6, after="Relu").set(CONVERTING)],
        [one("Cast", to=6, after="Relu")],
    ),
    "gemm-form": (
        [one("Gemm", np.ones((5, 6)), shape=MATRIX, transB=1, alpha=1.0)],
        [
            *(
                one("Gemm", np.ones((6, 5)), shape=MATRIX, **{key: 0.5})
                for key in ("alpha", "beta")
            ),
            one("Gemm", np.ones((3, 5)), shape=MATRIX, transA=1),
        ],
    ),
    "gemm-operands": (
        [one("Gemm", np.ones((6, 5)), shape=MATRIX), one("MatMul", Variable((6, 5)), shape=MATRIX)],
        [one("Gemm", Variable((6, 5)), shape=MATRIX)],
    ),
    "gemm-bias": tuple(
        [one("Gemm", np.ones((6, 5)), np.ones(bias), shape=MATRIX) for bias in biases]
        for biases in (((5,), (1, 5)), ((), (1,), (3, 1), (3, 5)))
    ),
    "matmul-vector": ([one("MatMul", np.ones((12, 1)))], [one("MatMul", np.ones(12))]),
    "matmul-unsigned-result": (
        [qdq_matmul(np.int8, np.int8, np.int8), qdq_matmul(np.uint8, np.int8, np.uint8)],
        [qdq_matmul(np.int8, np.int8, np.uint8)],
    ),
    "matmul-mixed-signs": (
        [
            one("MatMul", "x").on("tda4vm").firmware("10_00_02_00"),
            one("MatMul", "x", after="Softmax").on("tda4vm"),
        ],
        [
            one("MatMul", "x", after="Softmax").on("tda4vm").firmware("10_00_02_00"),
            qdq_matmul(np.uint8, np.int8, np.int8).on("tda4vm").firmware("10_00_02_00"),
        ],
    ),
    "softmax-axis": (
        [one("Softmax"), one("Softmax", axis=2)],
        [one("Softmax", axis=1), one("Softmax", opset=11)],
    ),
    "batch-norm-form": (
        [batch_norm(), batch_norm(SIX_AXES)],
        [batch_norm(mean=Variable((4,))), batch_norm(training_mode=1, outputs=3)],
    ),
    "layer-norm-axis": (
        [one("LayerNormalization", np.ones(12))],
        [one("LayerNormalization", np.ones(12), axis=2)],
    ),
    "layer-norm-vectors": (
        [one("LayerNormalization", np.ones((1, 12)), np.ones((1, 1, 12)))],
        [one("LayerNormalization", np.ones(12), np.ones((12, 12)))],
    ),
    "instance-norm-form": (
        [one("InstanceNormalization", np.ones(4), np.ones(4), shape=(1, 4, 8))],
        [
            one("InstanceNormalization", np.ones(4), np.ones(4), shape=(1, 4)),
            one("InstanceNormalization", np.ones(1), np.ones(4)),
        ],
    ),
    "extreme-axis": (
        [one("ReduceMax", ints(2)), one("ReduceMin", axes=[-2], opset=13)],
        [one("ReduceMax", ints(3)), one("ReduceMin", ints(2, 3))],
    ),
    "keepdims": (
        [one("ArgMax", axis=1)],
        [one("ArgMax", axis=1, keepdims=0), one("ReduceMax", ints(2), keepdims=0)],
    ),
    "reduction-axes": (
        [one("ReduceMean", ints(1)), one("ReduceSum", ints(3))],
        [one("ReduceMean", ints(2, 3)), one("ReduceSum")],
    ),
    "arg-axis": ([one("ArgMin", axis=-3)], [one("ArgMax", axis=1, shape=(1, 10))]),
    "arg-last-index": (
        [one("ArgMax", axis=1).early, one("ArgMax", axis=1, select_last_index=1)],
        [one("ArgMax", axis=1, select_last_index=1).early],
    ),
    "topk-form": (
        [one("TopK", ints(2), axis=axis, outputs=2) for axis in (2, 3)],
        [one("TopK", ints(2), axis=1, outputs=2), one("TopK", ints(2), sorted=0, outputs=2)],
    ),
    "topk-width": (
        [one("TopK", ints(2), axis=2, outputs=2).early],
        [one("TopK", ints(2), outputs=2).early],
    ),
}
