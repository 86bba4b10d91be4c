"""What the rest of the program knows about a chip."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from npu_workbench.analysis.cost.latency import Latency, Timing
from npu_workbench.analysis.cost.memory import Capacity, Memory
from npu_workbench.base.progress import Tick, silent
from npu_workbench.codegen.options import COptions
from npu_workbench.codegen.signal.wiring import Wiring
from npu_workbench.engines.catalog import Engine
from npu_workbench.model.graph import Graph
from npu_workbench.model.layers import Layer
from npu_workbench.model.rewrites.rewrite import Rewrite
from npu_workbench.placement.rules import Rulebook
from npu_workbench.placement.verdicts import Verdicts
from npu_workbench.quantize.precision import Precision, plan_precision
from npu_workbench.quantize.scheme import Scheme
from npu_workbench.settings.advice import USE_REFINE, Change, Conflict, foreign_values
from npu_workbench.settings.options import NameList, Option, Settings
from npu_workbench.targets.settings import portable_c
from npu_workbench.targets.vendor.handoff import HandOff, Handover
from npu_workbench.targets.vendor.readback import Reader
from npu_workbench.targets.vendor.toolchain import Toolchain
from npu_workbench.tasks.tail import precise_tail

StartEmulator = Callable[[Mapping[str, bytes]], Engine]
"""Starts a vendor's own emulator on the files of the hand-off."""


@dataclass(frozen=True)
class Candidate:
    """A network that is up for placement."""

    graph: Graph
    layers: Sequence[Layer]
    precision: Precision
    settings: Settings
    tick: Tick = silent
    """To be called often during long work, which it may stop by raising."""

    @classmethod
    def of(cls, handover: Handover) -> "Candidate":
        return cls(handover.network, handover.layers, handover.precision, handover.settings)


@dataclass(frozen=True)
class Placer:
    """Where each node runs, and what the user can do about it."""

    place: Callable[[Candidate], Verdicts]
    basis: str = "predicted"
    """Or "measured", where `place` asks the vendor's compiler."""
    rules: Rulebook[Any] | None = None
    """What `place` applies. The operator pages are written from it."""
    fixes: tuple[Rewrite, ...] = ()
    """The rewrites that can bring a node within the rules."""
    takes_fixes: Callable[[Graph, Settings], bool] = lambda _, __: True
    """False where the vendor's tool is given the user's own file, which no fix reaches."""
    implied_fixes: Callable[[Graph, Settings], tuple[str, ...]] = lambda _, __: ()
    """Entries as for the setting `fixes`, which other settings cannot do without."""
    notices: Callable[[Candidate], tuple[str, ...]] = lambda _: ()
    """What the user should know about the network as a whole, beside the verdicts."""
    deny_list: NameList | None = None
    """The option that keeps nodes off the accelerator, by their labels."""


@dataclass(frozen=True)
class Numerics:
    """How the chip computes, under each choice of settings."""

    scheme: Callable[[Settings], Scheme]
    basis: str
    """What the emulator's arithmetic rests on, shown beside every emulated figure."""
    idle_settings: Callable[[Settings], Mapping[str, str]] = lambda _: {}
    """The keys that have no effect in this combination of settings, and why."""
    combinations: Callable[[Settings], Sequence[Conflict]] = lambda _: ()
    """What is refused together, though each of the settings is good alone."""
    recommended: tuple[Change, ...] = (USE_REFINE,)
    """More accurate than the vendor's defaults, the best first."""
    widens_tail: bool = False
    """A detector's decode tail takes 16 bits. The target then needs the option QUANTIZE_TAIL."""


@dataclass(frozen=True)
class Device:
    """The hardware, as far as it is published."""

    accelerator: str = "NPU"
    """What the vendor calls it."""
    cpu: str = "CPU"
    generation: str = ""
    """The version of the accelerator, where its vendor numbers them."""
    memory: Capacity | None = None
    """Of a microcontroller. Any other target has none that a model could be held to."""
    timing: Timing | None = None
    """None where too little is published to estimate latency."""
    c_options: Callable[[Settings], COptions] = portable_c
    port: Callable[[Wiring, Settings, HandOff | None], Mapping[str, str]] | None = None
    """Makes the firmware's folder for this chip."""


@dataclass(frozen=True)
class VendorTools:
    """The way to the vendor's compiler, and back."""

    hand_off: Callable[[Handover], HandOff] | None = None
    """Makes the files for that compiler."""
    reader: Reader | None = None
    """Of what that compiler and a board leave behind."""
    toolchain: Toolchain | None = None
    """Where the tools must be paired with the software on the board."""
    emulator: StartEmulator | None = None
    costs: Callable[[Handover], tuple[Memory, Latency | None]] | None = None
    """The compiler's own figures, in place of our estimates."""


@dataclass(frozen=True)
class VendorRuntime:
    """What the vendor's software on the board asks of a model."""

    greatest_rank: int | None = None
    """Of the inputs and outputs."""
    frame_budget: Callable[[Settings], float | None] = lambda _: None
    """The seconds that preprocessing, inference and postprocessing may take together."""
    deadline: Callable[[Settings], float | None] = lambda _: None
    """The seconds that inference alone may take. None where no setting asks for a rate."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Target:
    name: str
    title: str
    family: str
    placer: Placer
    numerics: Numerics
    options: tuple[Option[Any], ...] = ()
    aliases: tuple[str, ...] = ()
    device: Device = Device()
    vendor: VendorTools = VendorTools()
    runtime: VendorRuntime = VendorRuntime()

    def __str__(self) -> str:
        return f"{self.name} ({self.title})"

    def __repr__(self) -> str:
        return f"<Target {self}>"

    @property
    def has_latency(self) -> bool:
        return self.device.timing is not None or self.vendor.costs is not None

    def conflicts(self, settings: Settings) -> tuple[Conflict, ...]:
        """Why the settings cannot be used, as after a change of target."""
        return tuple(foreign_values(self.options, settings)) or tuple(
            self.numerics.combinations(settings)
        )

    def tolerated(self, settings: Settings) -> Settings:
        """The nearest settings without a conflict, so that a model can always be shown."""
        while conflicts := self.conflicts(settings):
            settings = {**settings, **conflicts[0].ways_out[0].settings}
        return settings

    def candidate(self, network: Graph, settings: Settings) -> Candidate:
        settings = self.tolerated(settings)
        scheme = self.numerics.scheme(settings)
        if self.numerics.widens_tail and (tail := precise_tail(network, settings)):
            names = tuple(node.output.name for node in tail)
            scheme = replace(scheme, wide_outputs=scheme.wide_outputs + names)
        layers = scheme.layers_of(network)
        return Candidate(network, layers, plan_precision(layers, scheme, network.outputs), settings)
