"""From raw samples to a model's input. docs/signals.md gives the arithmetic."""

from npu_workbench.data.features.plan import SignalPlan, plan_signal
from npu_workbench.data.features.steps import LONGEST_FFT, MOST_BANDS

__all__ = ["LONGEST_FFT", "MOST_BANDS", "SignalPlan", "plan_signal"]
