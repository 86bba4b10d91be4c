"""What the sections of a report are called."""

from npu_workbench.project.reviewing import Topic

TITLES = {
    Topic.GRAPH: "Placement",
    Topic.FALLBACKS: "Fallbacks",
    Topic.FIXES: "Fixes applied",
    Topic.QUANTIZATION: "Quantization",
    Topic.ACCURACY: "Accuracy",
    Topic.LAYERS: "Error by layer",
    Topic.MEMORY: "Memory",
    Topic.LATENCY: "Latency",
    Topic.COMPARISON: "Comparison",
    Topic.VERSIONS: "Version pairing",
    Topic.CHECKS: "Compile checks",
    Topic.VENDOR: "Vendor results",
    Topic.MONITOR: "Monitor captures",
    Topic.SNAPSHOTS: "Snapshots",
    Topic.REPRODUCTION: "Reproduction",
    Topic.APPENDIX: "The whole graph",
}
