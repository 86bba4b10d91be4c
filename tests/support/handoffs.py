"""A project's vendor folder, written out."""

from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.targets.vendor.handoff import HandOff

HOSTILE = "a \"b\", 'c' */ ../$(touch x) `d` #: {e}\n模型"


def handed_over(project, folder):
    """The pipeline, its hand-off, and the folder that holds the files."""
    pipeline = Pipeline(project)
    hand_off = pipeline.hand_off
    assert isinstance(hand_off, HandOff), hand_off
    for name, content in hand_off.files.items():
        path = folder / "vendor" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return pipeline, hand_off, folder / "vendor"
