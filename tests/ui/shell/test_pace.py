from npu_workbench.base.progress import Stage, Step
from npu_workbench_ui.shell.messages import Pace


def test_the_time_left_follows_the_stage_and_starts_anew_with_it():
    pace = Pace()
    reports = [(0, 0.0), (1, 0.005), (10, 0.05), (150, 0.75), (151, 0.0), (161, 0.5)]
    said = [pace.time_left(Step(Stage.QUANTIZE, share), now) for now, share in reports]
    assert said == ["", "", "about 3 min left", "about 50 s left", "", "about 10 s left"]
    assert pace.time_left(Step(Stage.EVALUATE, 0.6), 170) == ""
