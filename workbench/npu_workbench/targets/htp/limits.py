"""How long Qualcomm's compiler may take. On some models it never ends."""

from npu_workbench.targets.options import Count

COMPILE_SECONDS = Count(
    key="compile_seconds",
    label="Compiler time limit, s",
    help="Qualcomm's compiler is stopped after this long, since on some models it never ends. "
    "Raise it for a very large model.",
    default=120,
    most=86_400,
    affects_placement=True,
)
