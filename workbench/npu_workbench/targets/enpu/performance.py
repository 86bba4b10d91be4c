"""What a model asks of the eNPU when it runs, with the keys of Qualcomm's LPAI configuration."""

from typing import Any

from npu_workbench.settings.options import Choice, Count, Option, Settings

ANY_CORE = 0
_REAL_TIME_RATIO = 10

FPS = Count(
    key="fps",
    label="Frames per second",
    help="How often the model runs. One frame must hold preprocessing, inference and "
    "postprocessing.",
    default=1,
    most=100_000,
    affects_output=True,
)
FTRT_RATIO = Count(
    key="ftrt_ratio",
    label="Clock ratio, in tenths",
    help="How much faster than real time the eNPU is clocked: 10 is 1.0× and 50 is 5.0×. "
    "Raise it when inference must end well inside the frame.",
    default=10,
    most=10_000,
    affects_output=True,
)
PRIORITY = Choice(
    key="priority",
    label="Priority",
    help="The order in which the eNPU serves models that run side by side.",
    default=3,
    choices={0: "high", 1: "medium", 2: "low", 3: "very low"},
    affects_output=True,
)
CLIENT_TYPE = Choice(
    key="client_type",
    label="Client type",
    help="What happens when the eNPU cannot meet the frame rate.",
    default="real_time",
    choices={"real_time": "loading the model fails", "non_real_time": "it runs as fast as it can"},
    affects_output=True,
)
CORE_SELECTION = Choice(
    key="core_selection",
    label="Core",
    help="Which of the eNPU's cores runs the model. Some chips have only the first.",
    default=ANY_CORE,
    choices={ANY_CORE: "any, by load", 1: "the first", 2: "the second"},
    affects_output=True,
)
AFFINITY = Choice(
    key="affinity",
    label="Affinity",
    help="How firmly the model is tied to the chosen core.",
    default="soft",
    choices={"soft": "that core is preferred", "hard": "only that core"},
    affects_output=True,
)

PERFORMANCE_OPTIONS: tuple[Option[Any], ...] = (
    FPS,
    FTRT_RATIO,
    PRIORITY,
    CLIENT_TYPE,
    AFFINITY,
    CORE_SELECTION,
)


def frame_budget(settings: Settings) -> float:
    return 1 / FPS.of(settings)


def deadline(settings: Settings) -> float:
    """An eNPU that is clocked n times as fast as real time is done in an nth of the frame."""
    return frame_budget(settings) * _REAL_TIME_RATIO / FTRT_RATIO.of(settings)
