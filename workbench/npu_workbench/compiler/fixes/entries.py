"""The entries of the `fixes` setting, and what they do to a network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from npu_workbench.base.errors import InputError, unknown_name
from npu_workbench.model.graph import Graph
from npu_workbench.model.onnx.inference import Resolver
from npu_workbench.model.rewrites.adapters import without_opposed_adapters
from npu_workbench.model.rewrites.edit import Edit, Replacement
from npu_workbench.model.rewrites.rewrite import Rewrite
from npu_workbench.targets.catalog import TARGETS

RETIRED = ("slice-in-four-axes:",)
"""Stored projects may list these. They changed no value, and no target needs them."""


@dataclass(frozen=True)
class Fix:
    """A rewrite of one of the user's nodes, or of whatever earlier fixes have made of it."""

    rewrite: Rewrite
    tensor: str
    """A result of that node."""

    @classmethod
    def parse(cls, entry: str) -> "Fix":
        """Any target's rewrite will do, since fixes outlast a change of target."""
        name, _, tensor = entry.partition(":")
        rewrites = {rewrite.name: rewrite for target in TARGETS for rewrite in target.placer.fixes}
        if not tensor:
            raise InputError(f"A fix is written REWRITE:TENSOR, not '{entry}'.")
        if name not in rewrites:
            raise unknown_name("rewrite", name, rewrites)
        return cls(rewrites[name], tensor)

    @property
    def entry(self) -> str:
        return f"{self.rewrite.name}:{self.tensor}"


@dataclass(frozen=True)
class FixOutcome:
    fix: Fix
    origin: int | None
    """None if the model has lost the tensor."""
    excerpts: Sequence[tuple[Graph, Graph]] = ()
    """Each replaced part, before and after. Empty if the rewrite found nothing to do."""


def apply(fix: Fix, opened: Graph, network: Graph) -> tuple[Graph, FixOutcome]:
    if (producer := opened.producers.get(fix.tensor)) is None:
        return network, FixOutcome(fix, None)
    (origin,) = producer.origins
    resolve = Resolver(network).resolve
    changes: list[Replacement] = []
    rewrite = fix.rewrite
    own = (n for n in network.nodes if origin in n.origins and rewrite.applies(n, network))
    for node in dict.fromkeys(tied for each in own for tied in rewrite.scope(each, network)):
        # A node may have gone into the layer of one before it.
        if node in network.nodes:
            edit = Edit(network, node, resolve)
            changes.append(edit.commit(rewrite.replace(node, edit)))
            network = replace(changes[-1].graph, tflite=None)
    network = rewrite.tidied(network) if changes else network
    excerpts = [(change.before, change.after) for change in changes]
    return without_opposed_adapters(network), FixOutcome(fix, origin, excerpts)
