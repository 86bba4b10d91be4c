"""The settings that every target has: what the user did to the model itself."""

from npu_workbench.settings.options import NameList

CUT_OUTPUTS = NameList(
    key="cut_outputs",
    label="Cut at",
    help="Tensors that become the model's outputs. Nodes that they do not need are removed.",
    affects_placement=True,
)
FIXES = NameList(
    key="fixes",
    label="Fixes",
    help="Rewrites to apply, in order, each as REWRITE:TENSOR. They stay when the target changes.",
    affects_placement=True,
)
COMMON_OPTIONS = (CUT_OUTPUTS, FIXES)
