"""The accelerators that Vela knows, and its options. The names are those of its Arm/vela.ini."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from npu_workbench.plugin import Change, Choice, Conflict, Count, Option, Settings

_FLASH, _DRAM = "flash", "DRAM"
_MEMORY_MODES = {
    "Sram_Only": "weights and tensors in SRAM",
    "Shared_Sram": "tensors in SRAM, and weights outside",
}
_DEDICATED_MODES = {
    f"Dedicated_Sram{size}": f"both in DRAM, with {cache} as the NPU's cache"
    for size, cache in [("", "SRAM"), *((f"_{n}KB", f"{n} KiB of SRAM") for n in (256, 384, 512))]
}

OPTIMISE = Choice(
    key="optimise",
    label="Optimise for",
    help="Performance takes the SRAM that makes the model fastest. Size takes as little as it can.",
    default="Performance",
    choices={"Performance": "speed", "Size": "least SRAM"},
    affects_output=True,
    binds_quantized=True,
)
ARENA_CACHE_SIZE = Count(
    key="arena_cache_size",
    label="Arena or cache size, bytes",
    help="The SRAM that Vela may use to gain speed. 0 leaves it to the memory mode.",
    default=0,
    least=0,
    most=2**32,
    affects_output=True,
    is_advanced=True,
    binds_quantized=True,
)
VELA_SECONDS = Count(
    key="vela_seconds",
    label="Vela's time limit, s",
    help="Vela is stopped after this long. Raise it for a very large model.",
    default=600,
    most=86_400,
    affects_placement=True,
    is_advanced=True,
)


@dataclass(frozen=True, eq=False)
class Generation:
    name: str
    sizes: tuple[int, ...]
    """MACs in a cycle."""
    systems: Mapping[str, tuple[int, str]]
    """Each configuration's clock in MHz, and the memory that it has beside SRAM."""
    usual_system: str
    """Vela's own default."""

    @cached_property
    def system_config(self) -> Choice[str]:
        return Choice(
            key="system_config",
            label="System",
            help="The clock and the memories that Vela plans for, and bases its estimate on.",
            default=self.usual_system,
            choices={n: f"{mhz} MHz, {outer}" for n, (mhz, outer) in self.systems.items()},
            affects_output=True,
            binds_quantized=True,
        )

    @cached_property
    def memory_mode(self) -> Choice[str]:
        def usual(settings: Settings) -> str:
            system = settings.get(self.system_config.key, self.usual_system)
            return "Dedicated_Sram_384KB" if self._has_dram(system) else "Shared_Sram"

        has_dram = any(map(self._has_dram, self.systems))
        return Choice(
            key="memory_mode",
            label="Memory mode",
            help="Where the weights and the tensors lie. The firmware must be linked alike.",
            default=usual({}),
            preferred=usual,
            is_a_choice=True,
            choices=_MEMORY_MODES | (_DEDICATED_MODES if has_dram else {}),
            affects_output=True,
            binds_quantized=True,
        )

    @property
    def options(self) -> tuple[Option[Any], ...]:
        return self.system_config, self.memory_mode, OPTIMISE, ARENA_CACHE_SIZE, VELA_SECONDS

    def conflicts(self, settings: Settings) -> list[Conflict]:
        system, mode = self.system_config.of(settings), self.memory_mode.of(settings)
        if mode not in _DEDICATED_MODES or self._has_dram(system):
            return []
        way_out = Change("Use Shared_Sram", {self.memory_mode.key: "Shared_Sram"})
        return [Conflict(f"{mode} keeps tensors in DRAM, and {system} has none.", (way_out,))]

    def _has_dram(self, system: object) -> bool:
        return any(name == system and outer == _DRAM for name, (_, outer) in self.systems.items())


@dataclass(frozen=True)
class Accelerator:
    generation: Generation
    size: int

    @property
    def name(self) -> str:
        return f"ethos-{self.generation.name.lower()}-{self.size}"

    @property
    def title(self) -> str:
        return f"Arm Ethos-{self.generation.name}-{self.size}"

    def arguments(self, settings: Settings) -> tuple[str, ...]:
        """Vela's, for these settings."""
        options = {
            "accelerator-config": self.name,
            "config": "Arm/vela.ini",
            "system-config": self.generation.system_config.of(settings),
            "memory-mode": self.generation.memory_mode.of(settings),
            "optimise": OPTIMISE.of(settings),
            "arena-cache-size": ARENA_CACHE_SIZE.of(settings),
        }
        return tuple(f"--{name}={value}" for name, value in options.items() if value)


_GENERATIONS = (
    Generation(
        "U55",
        (32, 64, 128, 256),
        {"Ethos_U55_Deep_Embedded": (200, _FLASH), "Ethos_U55_High_End_Embedded": (500, _FLASH)},
        "Ethos_U55_High_End_Embedded",
    ),
    Generation(
        "U65",
        (256, 512),
        {
            "Ethos_U65_Embedded": (500, _FLASH),
            "Ethos_U65_Mid_End": (500, _DRAM),
            "Ethos_U65_High_End": (1000, _DRAM),
            "Ethos_U65_Client_Server": (1000, _DRAM),
        },
        "Ethos_U65_Client_Server",
    ),
    Generation(
        "U85",
        (128, 256, 512, 1024, 2048),
        {
            "Ethos_U85_SYS_Flash_Low": (200, _FLASH),
            "Ethos_U85_SYS_Flash_High": (500, _FLASH),
            "Ethos_U85_SYS_DRAM_Low": (500, _DRAM),
            "Ethos_U85_SYS_DRAM_Mid": (1000, _DRAM),
            "Ethos_U85_SYS_DRAM_High": (1000, _DRAM),
        },
        "Ethos_U85_SYS_DRAM_Mid",
    ),
)
ACCELERATORS = tuple(Accelerator(each, size) for each in _GENERATIONS for size in each.sizes)
