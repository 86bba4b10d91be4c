"""The SoCs that run TIDL."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Soc:
    name: str
    key: str
    """What TI's scripts call the family, as in the SOC environment variable."""
    cpu: str
    other_names: tuple[str, ...]
    has_asymmetric_quantization: bool = True
    cores: int = 1
    """C7x cores. A model uses one, unless it is compiled for more."""

    @property
    def title(self) -> str:
        return self.name.upper()

    @property
    def aliases(self) -> tuple[str, ...]:
        return tuple(name for name in (self.key.lower(), *self.other_names) if name != self.name)


AM67A = Soc("am67a", "J722S", "Arm Cortex-A53", ("tda4aen",), cores=2)
AM62A = Soc("am62a", "AM62A", "Arm Cortex-A53", ("am62ax",))
TDA4VM = Soc("tda4vm", "J721E", "Arm Cortex-A72", ("am68pa",), has_asymmetric_quantization=False)
AM68A = Soc("am68a", "J721S2", "Arm Cortex-A72", ("tda4vl",))
AM69A = Soc("am69a", "J784S4", "Arm Cortex-A72", ("tda4vh",), cores=4)

SOCS = (AM67A, AM62A, TDA4VM, AM68A, AM69A)
SMALL_MMA = (AM67A.name, AM62A.name)
"""The SoCs whose matrix unit is half as wide."""
LARGE_MMA = (TDA4VM.name, AM68A.name, AM69A.name)
