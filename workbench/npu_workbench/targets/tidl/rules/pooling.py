"""MaxPool, AveragePool and GlobalAveragePool."""

from math import prod

from npu_workbench.base.arrays import shape_text
from npu_workbench.base.geometry import Window
from npu_workbench.model.operators import POOLS, window_of
from npu_workbench.placement.rules import Rulebook
from npu_workbench.targets.tidl.importer.site import H, TidlSite
from npu_workbench.targets.tidl.releases import LINE_11_00
from npu_workbench.targets.tidl.sources import IMPORTER, OPERATORS, OPERATORS_11_00

LARGEST_GLOBAL_POOL = 1024
_WINDOWS = ("1×1 s1", "1×1 s2", "2×2 s2", "3×3 s1", "3×3 s2")
_MAX_POOL_WINDOWS = (
    *("1×1 s1,2", "1×1 s2,1", "1×1 s1,3", "1×1 s3,1"),
    *("1×2 s1,2", "2×1 s2,1", "1×3 s1,3", "3×1 s3,1"),
)

RULES = Rulebook[TidlSite]("tidl")


@RULES.rule(
    *POOLS,
    limit=f"Pools are {', '.join(_WINDOWS)}, undilated. "
    f"MaxPool may also be {'; '.join(_MAX_POOL_WINDOWS)}. "
    "An AveragePool over a whole square plane counts as a GlobalAveragePool.",
    source=IMPORTER,
    remedy="Use a cascade of 3×3 and 2×2 pools.",
    has_long_limit=True,
)
def pool_kernel(site: TidlSite) -> str | None:
    listed = _WINDOWS + _MAX_POOL_WINDOWS if site.node.op == "MaxPool" else _WINDOWS
    if str(site.window) in listed or _counts_as_global(site):
        return None
    return f"The pool is {site.window}; {_nearest_limit(site.window)}."


@RULES.rule(
    "AveragePool",
    limit="TIDL takes a kernel of the plane's size for a global pool, whatever its pads.",
    source=IMPORTER,
    remedy="Write the average as a depthwise Conv.",
    outcome=None,
)
def padded_plane(site: TidlSite) -> str | None:
    if _counts_as_global(site) and site.node.output.shape[H:] != (1, 1):
        return f"It should give {shape_text(site.node.output.shape[H:])} values a channel."
    return None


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
    "AveragePool",
    "GlobalAveragePool",
    limit=f"A global pool's plane holds at most {LARGEST_GLOBAL_POOL} values.",
    source=OPERATORS,
    remedy="Average in two steps, or as a matrix product.",
)
def global_pool_area(site: TidlSite) -> str | None:
    is_global = site.node.op == "GlobalAveragePool" or _counts_as_global(site)
    area = prod(site.source.shape[2:]) if is_global else 0
    return f"It averages {area} values." if area > LARGEST_GLOBAL_POOL else None


def _counts_as_global(site: TidlSite) -> bool:
    """The importer reads the two sides of the kernel swapped, so only a square plane matches."""
    return (
        site.node.op == "AveragePool" and window_of(site.node).kernel[::-1] == site.source.shape[H:]
    )


def _nearest_limit(window: Window) -> str:
    if len(window.kernel) != 2:
        return "a pool has two axes"
    if max(window.kernel) > 3:
        return "the largest is 3×3"
    if window.is_dilated:
        return "none may be dilated"
    return "2×2 needs stride 2, and 3×3 stride 1 or 2"
