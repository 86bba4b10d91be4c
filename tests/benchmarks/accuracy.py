"""Top-1, agreement with float and SQNR of the corpus's classifiers, plain and with Refine.

Run as `python -m tests.benchmarks.accuracy`, with NPU_WORKBENCH_CORPUS set.
"""

import os
from pathlib import Path

from npu_workbench.targets.catalog import target_named
from tests.support.classifiers import keyword_spotter, mobilenet_v1, resnet_8

CASES = {
    mobilenet_v1: [("enpu-v6", {}), ("am67a", {}), ("cortex-m4", {})],
    keyword_spotter: [("cortex-m4", {}), ("f28p55x", {"weight_bits": 4})],
    resnet_8: [("cortex-m4", {})],
}

if __name__ == "__main__":
    for load, cases in CASES.items():
        classifier = load(Path(os.environ["NPU_WORKBENCH_CORPUS"]))
        for target, settings in cases:
            for refine in (False, True):
                score = classifier.score(
                    target_named(target).numerics.scheme(settings | {"refine": refine})
                )
                figures = f"{score.top_1:.1f} / {score.agreement:.1f} / {score.sqnr:.1f}"
                print(f"{load.__name__:16} {target:10} {settings!s:19} {refine=!s:6} {figures}")
