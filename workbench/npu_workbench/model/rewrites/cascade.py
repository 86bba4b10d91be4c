"""Factor a pooling window into a chain of small ones."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from npu_workbench.base.arrays import Shape
from npu_workbench.model.graph import Tensor
from npu_workbench.model.rewrites.edit import Edit


@dataclass(frozen=True)
class Pool:
    kernel: Shape
    strides: Shape


def factor(whole: Pool, parts: Sequence[Pool], is_padded: bool = False) -> list[Pool] | None:
    """The shortest chain of parts that covers the same windows, if there is one."""
    ones = (1,) * len(whole.kernel)
    waiting: deque[tuple[Pool, list[Pool]]] = deque([(whole, [])])
    seen = {whole}
    while waiting:
        rest, chain = waiting.popleft()
        if rest == Pool(ones, ones):
            return chain
        for part in parts:
            if (after := _rest_after(part, rest, is_padded)) and after not in seen:
                seen.add(after)
                waiting.append((after, [*chain, part]))
    return None


def subsample(edit: Edit, data: Tensor, chain: Sequence[Pool]) -> Tensor:
    for pool in chain:
        data = edit.add("MaxPool", data, kernel_shape=pool.kernel, strides=pool.strides)
    return data


def _rest_after(part: Pool, whole: Pool, is_padded: bool) -> Pool | None:
    """A window of k at stride s, then one of k' at s', is one of k + (k' - 1)·s at s·s'."""
    if len(part.kernel) != len(whole.kernel):
        return None
    kernel, strides = [], []
    for size, step, whole_size, whole_step in zip(
        part.kernel, part.strides, whole.kernel, whole.strides, strict=True
    ):
        more, remainder = divmod(whole_size - size, step)
        # After a stride, a later window could skip values, or cut off those beside the padding.
        loses_values = more > 0 and step > 1 and (size < step or is_padded)
        if more < 0 or remainder or whole_step % step or loses_values:
            return None
        kernel.append(more + 1)
        strides.append(whole_step // step)
    return Pool(tuple(kernel), tuple(strides))
