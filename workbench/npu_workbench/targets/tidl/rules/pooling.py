"""MaxPool, AveragePool and GlobalAveragePool."""

from npu_workbench.model.operators import POOLS
from npu_workbench.placement.rules import Rulebook
from npu_workbench.targets.tidl.importer.site import TidlSite
from npu_workbench.targets.tidl.releases import LINE_11_00
from npu_workbench.targets.tidl.sources import IMPORTER, OPERATORS, OPERATORS_11_00

LARGEST_GLOBAL_POOL = 1024
_WINDOWS = ("2×2 s2", "3×3 s1", "3×3 s2")
_MAX_POOL_WINDOWS = (
    *("1×1 s1", "1×1 s2", "1×1 s1,2", "1×1 s2,1", "1×1 s1,3", "1×1 s3,1"),
    *("1×2 s1,2", "2×1 s2,1", "1×3 s1,3", "3×1 s3,1"),
)

RULES = Rulebook[TidlSite]("tidl")


@RULES.rule(
    *POOLS,
    limit=f"Pools are {', '.join(_WINDOWS)}, undilated. "
    f"MaxPool may also be {'; '.join(_MAX_POOL_WINDOWS)}.",
    source=IMPORTER,
    remedy="Use a cascade of 3×3 and 2×2 pools.",
)
def pool_kernel(site: TidlSite) -> str | None:
    listed = _WINDOWS + _MAX_POOL_WINDOWS if site.node.op == "MaxPool" else _WINDOWS
    return None if str(site.window) in listed else f"The window is {site.window}."


@RULES.rule(
    "MaxPool",
    limit="A pool has one output.",
    source=OPERATORS,
    remedy="Export it without indices.",
)
def pool_indices(site: TidlSite) -> str | None:
    return "It also writes indices." if len(site.node.writes) > 1 else None


@RULES.rule(
    "MaxPool",
    limit="storage_order is 0.",
    source=OPERATORS_11_00,
    remedy="Remove the attribute, which affects only the indices.",
    tools=[LINE_11_00],
)
def pool_storage_order(site: TidlSite) -> str | None:
    return site.unless(storage_order=0)


@RULES.rule(
    "GlobalAveragePool",
    limit="It averages over one or two axes.",
    source=OPERATORS,
    remedy="Merge the averaged axes first.",
)
def global_pool_axes(site: TidlSite) -> str | None:
    return f"It averages {site.source.rank - 2} axes." if site.source.rank > 4 else None


@RULES.rule(
    "GlobalAveragePool",
    limit=f"The plane holds at most {LARGEST_GLOBAL_POOL} values.",
    source=OPERATORS,
    remedy="Average in two steps, or as a matrix product.",
)
def global_pool_area(site: TidlSite) -> str | None:
    area = site.source.size // site.node.output.size
    return f"It averages {area} values." if area > LARGEST_GLOBAL_POOL else None
