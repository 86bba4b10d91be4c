"""The Code Composer Studio projects that run a bundle's firmware on the NPU."""

from npu_workbench.codegen.signal.firmware import resource_files
from npu_workbench.codegen.signal.wiring import Wiring
from npu_workbench.codegen.templates import render
from npu_workbench.settings.options import Settings
from npu_workbench.targets.tinpu.scheme import SKIP_NORMALIZE
from npu_workbench.targets.vendor.handoff import Expectation, HandOff


def port_files(
    device: str, wiring: Wiring, settings: Settings, hand_off: HandOff | None
) -> dict[str, str]:
    """The hand-off says in which form TI's library gives its outputs."""
    expectation = hand_off.expectation if hand_off else None
    values = {
        "device": device,
        "wiring": wiring,
        "takes_integers": SKIP_NORMALIZE.of(settings),
        "output_scales": expectation.output_scales if isinstance(expectation, Expectation) else {},
    }
    templates = {
        "library.c": "library.c",
        "README.md": "README.md",
        f"{wiring.module}.projectspec": f"{device}.projectspec",
    }
    return resource_files(device) | {
        f"{device}/{name}": render(f"firmware/tinpu/{template}", **values)
        for name, template in templates.items()
    }
