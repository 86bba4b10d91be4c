"""The sliding window of a convolution or pool, with every default spelled out."""

from msgspec import Struct

from npu_workbench.base.arrays import Shape


class Window(Struct, frozen=True):
    """One entry per spatial axis. A transposed convolution crops its output by the pads."""

    kernel: Shape
    strides: Shape
    dilations: Shape
    pads_before: Shape
    pads_after: Shape

    @classmethod
    def covering(cls, plane: Shape) -> "Window":
        ones, zeros = (1,) * len(plane), (0,) * len(plane)
        return cls(plane, ones, ones, zeros, zeros)

    @property
    def reach(self) -> Shape:
        """The kernel's extent, dilation included."""
        return tuple((k - 1) * d + 1 for k, d in zip(self.kernel, self.dilations, strict=True))

    @property
    def pads(self) -> Shape:
        return self.pads_before + self.pads_after

    @property
    def is_dilated(self) -> bool:
        return max(self.dilations) > 1

    def __str__(self) -> str:
        text = f"{'×'.join(map(str, self.kernel))} s{_compact(self.strides)}"
        return f"{text} d{_compact(self.dilations)}" if self.is_dilated else text


def _compact(sizes: Shape) -> str:
    return str(sizes[0]) if len(set(sizes)) == 1 else ",".join(map(str, sizes))
