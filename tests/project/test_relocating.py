from msgspec.structs import replace

from npu_workbench.data.kinds import RANDOM
from npu_workbench.project.project import Project
from npu_workbench.project.relocation import missing_files, relocated


def test_files_that_moved_together_are_found_together(tmp_path):
    old, new = tmp_path / "old", tmp_path / "disk" / "new"
    for name in ("nets/net.onnx", "data/held_out.npz"):
        (new / name).parent.mkdir(parents=True)
        (new / name).touch()
    project = Project(
        old / "nets/net.onnx",
        "am67a",
        calibration=RANDOM,
        evaluation=old / "data/held_out.npz",
        results=(old / "gone", tmp_path),
        shapes={"x": (1, 3)},
    ).with_settings({"deny_list:layer_type": "Conv,Add", "accuracy_level": 0})
    assert missing_files(project) == [project.model, project.evaluation, old / "gone"]

    found = relocated(project, project.model, new / "nets/net.onnx")
    assert found == replace(
        project, model=new / "nets/net.onnx", evaluation=new / "data/held_out.npz"
    )
    assert missing_files(found) == [old / "gone"]
