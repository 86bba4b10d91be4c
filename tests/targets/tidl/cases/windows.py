"""Cases within each limit, then beyond it: convolutions and pools."""

import numpy as np

from tests.support.tidl import (
    PREQUANTIZED,
    qdq_conv,
)
from tests.targets.tidl.cases.builders import (
    WIDE,
    WIDENED,
    Case,
    Variable,
    conv,
    deconv,
    depthwise,
    one,
    pool,
)

CASES = {
    "constant-weights": (
        [conv(3), Case(qdq_conv(), settings=PREQUANTIZED)],
        [one("Conv", Variable((4, 4, 3, 3))), Case(qdq_conv())],
    ),
    "conv-equal-strides": ([conv(3, (2, 2))], [conv(3, (2, 1))]),
    "conv-kernel": (
        [
            *(conv(side, stride) for side in (1, 2, 3, 5, 7) for stride in (1, 2)),
            *(conv(kernel) for side in (3, 5, 7) for kernel in ((1, side), (side, 1))),
            *(conv(side, side) for side in (4, 8, 16)),
            conv(3, dilation=2),
            conv(1, 2, dilation=2),
            conv((3, 3, 1), shape=(1, 4, 8, 8, 1)),
        ],
        [
            *(conv(4), conv(6, 2), conv(9), conv(11, 4), conv((1, 9)), conv((1, 3), 2)),
            *(conv(9, 2), conv(7, 4), conv(3, 2, dilation=2), conv((3, 5))),
            *(conv(5, 5), conv(8, 8, pad=1), conv(8, 8, group=2)),
            *(conv(3, shape=(1, 4, 8)), conv(3, shape=(1, 4, 8, 8, 8))),
        ],
    ),
    "depthwise-kernel": (
        [
            depthwise(1),
            depthwise(5).early,
            depthwise((1, 3)),
            *(depthwise(side, stride) for side in (3, 5, 7) for stride in (1, 2)),
        ],
        [depthwise((3, 1)), depthwise(2), depthwise(1, 2)],
    ),
    "depthwise-row": ([depthwise((1, 3)), conv((1, 3)).early], [depthwise((1, 3)).early]),
    "depthwise-pad": (
        [depthwise(3, pad=32), depthwise(3, pad=64).on("am68a"), depthwise(3, pad=16).set(WIDE)],
        [depthwise(3, pad=33), depthwise(3, pad=65).on("am68a"), depthwise(3, pad=17).set(WIDE)],
    ),
    "conv-stride-three": (
        [conv(3, 3).on(target) for target in ("tda4vm", "am68a", "am69a")],
        [conv(3, 3), conv(3, 3).on("am62a")],
    ),
    "conv-pad-width": (
        [conv(7, pad=3, shape=(1, 4, 2, 3)), conv(7, pad=3, shape=(1, 4, 8, 2)).on("am68a")],
        [conv(7, pad=3, shape=(1, 4, 8, 2)).on(target) for target in ("am67a", "am62a")],
    ),
    "conv-pad-width-everywhere": (
        [conv(7, pad=3, shape=(1, 4, 8, 3)).on("am68a").early],
        [conv(7, pad=3, shape=(1, 4, 8, 2)).on("am68a").early],
    ),
    "deconv-kernel": (
        [deconv(2), deconv(3), deconv(4, pad=1), deconv(5, 4, pad=1)],
        [deconv(3, 1), deconv(5), deconv(3, dilation=2)],
    ),
    "deconv-pads": ([deconv(2), deconv(3, pad=1)], [deconv(2, pad=1), deconv(4), deconv(5, 4)]),
    "deconv-early-forms": (
        [deconv(2).early, deconv(2, group=2)],
        [deconv(3).early, deconv(2, group=2).early],
    ),
    "deconv-bits": (
        [deconv(2).set(WIDE).on("am68a")],
        [deconv(2).set(WIDE), deconv(2).set(WIDE).on("am62a")],
    ),
    "deconv-widened": ([deconv(2).set(WIDENED).on("am68a")], [deconv(2).set(WIDENED)]),
    "deform-kernel": (
        [one("DeformConv", np.ones((4, 4, 3, 3)), Variable((1, 18, 10, 10)))],
        [
            one("DeformConv", np.ones((4, 4, 5, 5)), Variable((1, 50, 8, 8))),
            one("DeformConv", np.ones((4, 4, 3, 3)), Variable((1, 18, 5, 5)), strides=(2, 2)),
        ],
    ),
    "pool-kernel": (
        [
            *(
                pool(op, (k, k), (s, s))
                for op in ("MaxPool", "AveragePool")
                for k, s in ((2, 2), (3, 1), (3, 2))
            ),
            *(pool("MaxPool", (1, 1), strides) for strides in ((1, 1), (2, 2), (1, 2), (3, 1))),
            *(pool("MaxPool", kernel, kernel) for kernel in ((1, 2), (2, 1), (1, 3), (3, 1))),
        ],
        [
            *(pool("MaxPool", (k, k), (s, s)) for k, s in ((5, 1), (2, 1), (3, 3), (1, 3))),
            pool("MaxPool", (3, 3), (1, 1), dilations=(2, 2)),
            pool("MaxPool", (2,), (2,), shape=(1, 4, 8)),
            pool("AveragePool", (1, 2), (1, 2)),
        ],
    ),
    "padded-plane": (
        [pool("AveragePool", (12, 12), (1, 1))],
        [pool("AveragePool", (12, 12), (1, 1), pads=[1] * 4)],
    ),
    "pool-indices": (
        [pool("MaxPool", (2, 2), (2, 2))],
        [pool("MaxPool", (2, 2), (2, 2), outputs=2)],
    ),
    "pool-storage-order": (
        [pool("MaxPool", (2, 2), (2, 2), storage_order=1), pool("MaxPool", (2, 2), (2, 2)).early],
        [pool("MaxPool", (2, 2), (2, 2), storage_order=1).early],
    ),
    "global-pool-axes": (
        [one("GlobalAveragePool"), one("GlobalAveragePool", shape=(1, 4, 8))],
        [one("GlobalAveragePool", shape=(1, 4, 2, 2, 2))],
    ),
    "global-pool-area": (
        [one("GlobalAveragePool", shape=(1, 4, 32, 32))],
        [one("GlobalAveragePool", shape=(1, 4, 25, 41))],
    ),
}
