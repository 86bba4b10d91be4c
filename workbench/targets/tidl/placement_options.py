"""The settings that decide what TIDL offloads, with TI's keys and defaults."""

from npu_workbench.targets.options import Names

DENIED_NODES = Names(
    key="deny_list:layer_name",
    label="Denied nodes",
    help="These nodes stay on the Arm cores. A node without a name answers to its first output.",
    affects_placement=True,
)
