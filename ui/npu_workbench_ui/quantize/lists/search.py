"""The former name of the pane."""

from npu_workbench_ui.quantize.tune import TunePane


class SearchPane(TunePane):
    search = TunePane.tune
