"""Cases within each limit, then beyond it: operators that move or resample data."""

import numpy as np

from tests.support.tidl import (
    PLANE,
    ints,
)
from tests.targets.tidl.cases.builders import (
    SIX_AXES,
    Variable,
    cut,
    grid_sample,
    nearest,
    one,
    resize,
    scatter_elements,
    scatter_nd,
    with_data,
)

CASES = {
    "concat-axis": (
        [one("Concat", "x", axis=axis) for axis in (1, 2, 3)],
        [one("Concat", "x", axis=0)],
    ),
    "concat-constants": (
        [one("Concat", np.ones(PLANE), axis=1)],
        [one("Concat", np.ones(PLANE), np.ones(PLANE), axis=1)],
    ),
    "concat-type": (
        [one("Concat", "x", axis=1, dtype="int16")],
        [one("Concat", "x", axis=1, dtype="int32")],
    ),
    "constant-shape": (
        [one("Expand", ints(2, 1, 1, 1))],
        [one(op, Variable((4,), "int64")).declaring(*PLANE) for op in ("Reshape", "Expand")],
    ),
    "squeeze-axes": ([one("Squeeze", ints(0), after="Relu")], [one("Squeeze", after="Relu")]),
    "transpose-width": (
        [
            one("Transpose"),
            one("Transpose", shape=SIX_AXES[1:], perm=(0, 4, 1, 2, 3)),
            one("Transpose", shape=SIX_AXES[1:], perm=(4, 0, 1, 3, 2)),
            one("Transpose", shape=SIX_AXES, perm=(0, 5, 1, 2, 3, 4)),
            one("Transpose", shape=SIX_AXES, perm=(0, 1, 5, 2, 3, 4)),
            one("Transpose", shape=SIX_AXES).early,
        ],
        [
            one("Transpose", shape=SIX_AXES[1:]),
            one("Transpose", shape=SIX_AXES, perm=(0, 5, 2, 1, 4, 3)),
        ],
    ),
    "pad-value": (
        [one("Pad", ints(0, 0, 1, 1, 0, 0, 1, 1), 0.0)],
        [
            one("Pad", ints(0, 0, 1, 1, 0, 0, 1, 1), 1.0),
            one("Pad", ints(0, 0, 1, 1, 0, 0, 1, 1), mode="reflect"),
        ],
    ),
    "pad-axes": (
        [one("Pad", ints(1, 1), "", ints(2)), one("Pad", pads=(0, 0, 1, 1) * 2, opset=9)],
        [one("Pad", ints(0, 0, 0, 0, 0, 1, 0, 0)), one("Pad", ints(1, 1), "", ints(1))],
    ),
    "whole-blocks": (
        [one("SpaceToDepth", blocksize=3), one("DepthToSpace", blocksize=2, mode="CRD")],
        [one("SpaceToDepth", blocksize=5), one("DepthToSpace", blocksize=2, shape=(1, 6, 2, 2))],
    ),
    "slice-bounds": (
        [one("Split", ints(1, 3), axis=1, outputs=2)],
        [one("Slice", Variable((1,), "int64"), ints(2)).declaring(*PLANE)],
    ),
    "slice-axes": ([cut(2)], [cut(2, 3)]),
    "slice-step": ([cut(3).at_source], [cut(3, step=2).at_source]),
    "slice-later-step": ([cut(3)], [cut(3, step=2)]),
    "slice-unnamed-axis": (
        [cut(0, shape=(4, 8)), one("Slice", starts=[0], ends=[2], shape=(4, 8), opset=9)],
        [one("Slice", ints(0), ints(2), shape=(4, 8))],
    ),
    "slice-batch": ([cut(1)], [cut(0, shape=SIX_AXES)]),
    "gather-operands": (
        [one("Gather", ints(2, 0), axis=1), one("Gather", np.int64(1), axis=1)],
        [
            one("Gather", np.zeros((2, 2), np.int64), axis=1),
            one("Gather", ints(2, 0), shape=(4,)),
            with_data("Gather", np.ones((8, 4)), "x", shape=(3,), dtype="int64"),
        ],
    ),
    "gather-axis": ([one("Gather", ints(2, 0), axis=1)], [one("Gather", ints(2, 0), axis=2)]),
    "scatter-operands": (
        [with_data("ScatterND", np.zeros((6, 8)), ints(0)[None], "x", shape=(1, 8))],
        [
            with_data("ScatterND", np.ones((6, 8)), ints(0)[None], "x", shape=(1, 8)),
            scatter_elements((1, 2, 6, 8), axis=3),
        ],
    ),
    "scatter-elements-form": (
        [scatter_elements(axis=3)],
        [scatter_elements(axis=2), scatter_elements(axis=3, reduction="add")],
    ),
    "scatter-nd-form": (
        [scatter_nd(2, (1, 8), reduction="add")],
        [scatter_nd(2, (1, 8), reduction="mul"), scatter_nd(3, (1,))],
    ),
    "resize-scale": (
        [
            *(resize(scale, scale) for scale in (1, 2, 4)),
            one("Resize", "", "", ints(1, 4, 24, 24), mode="linear"),
            one("Upsample", np.array([1.0, 1, 2, 2]), opset=9),
        ],
        [
            *(resize(3, 3), resize(0.5, 0.5), resize(2, 4), resize(channels=2), resize(2.01, 2.01)),
            one("Resize", "", "", ints(1, 4, 25, 25), mode="linear"),
        ],
    ),
    "resize-steps": ([resize(4, 4)], [resize(8, 8)]),
    "resize-options": ([resize(antialias=0)], [resize(antialias=1), resize(exclude_outside=1)]),
    "resize-sampling": (
        [
            nearest("asymmetric", "floor"),
            nearest("half_pixel", "round_prefer_ceil"),
            resize(coordinates="pytorch_half_pixel"),
        ],
        [
            *(resize(coordinates="asymmetric"), resize(mode="cubic")),
            *(nearest("asymmetric", "round_prefer_floor"), nearest("half_pixel", "floor")),
            resize(1, 1, coordinates="pytorch_half_pixel", shape=(1, 4, 1, 8)),
        ],
    ),
    "resize-tolerated-sampling": (
        [resize()],
        [resize(coordinates="align_corners"), nearest("half_pixel", "round_prefer_floor")],
    ),
    "grid-sample-form": (
        [grid_sample(), grid_sample(mode="nearest")],
        [
            *(grid_sample(mode="bicubic"), grid_sample(padding_mode="border")),
            one("GridSample", Variable((1, 2, 2, 2, 3)), shape=(1, 4, 2, 2, 2), opset=20),
        ],
    ),
}
