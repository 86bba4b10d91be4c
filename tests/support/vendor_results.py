"""Made-up results in the layouts of TI's tools, and programs that stand in for the tools."""

from pathlib import Path

import onnx
import onnxruntime
from distlib.scripts import ScriptMaker

from tests.support.nets import Net

CYCLE_TITLES = ("Layer", "Layer Cycles", "kernelOnlyCycles", "DDRBWReadInBytes")


def vision_net(pool=5):
    """TIDL refuses the pool, unless it is 3 wide."""
    net = Net((1, 4, 16, 16))
    net.conv(8, pads=[1] * 4, name="stem")
    net.add("BatchNormalization", *[net.weights(8) ** 2 + 1] * 4, name="norm")
    net.add("Relu", name="act")
    net.add("MaxPool", kernel_shape=[pool] * 2, pads=[pool // 2] * 4, name="pool")
    net.conv(8, kernel=1, name="head")
    net.add("Sigmoid", name="gate")
    return net


def optimized_nodes(model, scratch, optimizes=True):
    """What TIDL is shown: the graph after the real onnxruntime's optimizer."""
    if not optimizes:
        return onnx.load(model).graph
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(scratch / "optimized.onnx")
    options.log_severity_level = 3
    onnxruntime.InferenceSession(str(model), options)
    return onnx.load(options.optimized_model_filepath).graph


def write_artifacts(model, folder, refused, optimizes=True):
    """`refused` has the reason for each node that stays on Arm. Returns the compile log."""
    side = folder / "tempDir"
    side.mkdir(parents=True)
    graph = optimized_nodes(model, folder.parent, optimizes)
    labels = [node.name or node.output[0] for node in graph.node]
    groups, lines = [[]], [str(len(labels))]
    for index, (label, node) in enumerate(zip(labels, graph.node, strict=True)):
        diagnosis = f"SUPPORTED: Layers type supported by TIDL --- layer type - {node.op_type}"
        if label in refused:
            diagnosis = f"UNSUPPORTED: Allowlisting : Layer name - {label} : {refused[label]}"
            groups.append([])
        else:
            groups[-1].append(index)
        lines.append(
            f"{index} {label} {node.op_type} outputAdjNodes 1 {index + 1} inputAdjNodes 0 x "
            f"additionalOutput 0 diagInfo [PARSER] {diagnosis} -- [file.cpp, 12]"
        )
    groups = [group for group in groups if group]
    _write(side / "graphvizInfo.txt", lines)
    numbers = [len(groups), *(n for group in groups for n in (len(group), *group))]
    _write(folder / "allowedNode.txt", numbers)
    metadata = [f"numGraphNodes={len(labels)}"]
    for number, group in enumerate(groups):
        metadata += _write_subgraph(graph, number, group, folder)
    _write(folder / "onnxrtMetaData.txt", metadata)
    kinds = dict(zip(labels, (node.op_type for node in graph.node), strict=True))
    rows = [(kinds[label], label, reason) for label, reason in refused.items()]
    return tidl_log(len(labels) - len(refused), len(refused), len(groups), rows)


def _write_subgraph(graph, number, group, folder):
    nodes, name = [graph.node[index] for index in group], f"subgraph_{number}"
    outside = [node for index, node in enumerate(graph.node) if index not in group]
    written = [tensor for node in nodes for tensor in node.output]
    known = {*written, *(constant.name for constant in graph.initializer), ""}
    inputs = list(dict.fromkeys(t for node in nodes for t in node.input if t not in known))
    wanted = {t for node in outside for t in node.input} | {port.name for port in graph.output}
    outputs = [tensor for tensor in written if tensor in wanted]
    fused = {node.input[0] for node in nodes if node.op_type == "Relu"}
    layers = [
        *(f"{tensor}_original" for tensor in inputs),
        *inputs,
        *(f"{t}_netFormat" if t in outputs else t for t in written if t not in fused),
        *outputs,
        *outputs,
    ]
    info = folder / "tempDir" / f"{name}_tidl_net.bin.layer_info.txt"
    _write(info, (f"{index} {index} {layer} " for index, layer in enumerate(layers)))
    for binary in ("_tidl_net.bin", "_tidl_io_1.bin"):
        (folder / f"{name}{binary}").write_bytes(b"stand-in")
        (folder / "tempDir" / f"{name}{binary}").write_bytes(b"stand-in")
    facts = {"subGraphName": [name], "inDataNames": inputs, "outDataNames": outputs}
    return [f"{number}:{key}={','.join(values)}" for key, values in facts.items()]


def tidl_log(offloaded, left, subgraphs, refusals, tools="11_02_16_00"):
    rows = [
        ("TIDL Tools Version", tools),
        ("Core", "No. of Nodes", "Number of Subgraphs"),
        ("C7x", offloaded, subgraphs),
        ("CPU", left, "x"),
        *([("Node", "Node Name", "Reason"), *refusals] if refusals else []),
    ]
    lines = ("\x1b[33m| " + " | ".join(f"{cell:<12}" for cell in row) + " |\x1b[0m" for row in rows)
    return "".join(f"{'-' * 40}\n{line}\n" for line in lines)


def cycle_table(cycles):
    rows = [CYCLE_TITLES, *((layer, count, count // 2, 0) for layer, count in cycles.items())]
    lines = ["".join(f"{cell:>15}," for cell in row) for row in rows]
    return "\n".join([*lines, f" Sum of Layer Cycles {sum(cycles.values())} \n"])


def mcu_log(*operators, warnings=()):
    """The NPU's layers, which are in capitals, are shown as offloaded."""
    rows = [f"{name:<48} [{'X' if name.isupper() else ' '}]" for name in operators]
    lines = [
        "TI NPU Offloading Report",
        "MODEL PARTITION - TOPOLOGICAL VIEW",
        "Input",
        *rows,
        "Output",
        "TI Model Library Memory Usage (mod.a)",
        "Code:          900 bytes (    0.88 KB)",
        "RO Data:      2100 bytes (    2.05 KB)",
    ]
    tagged = [f"WARNING:ti_mcu_nnc: {w}" for w in warnings] + [
        f"INFO:ti_mcu_nnc: {x}" for x in lines
    ]
    return "\n".join(tagged) + "\n"


def mcu_header(source, result, output="float32", mode="TI_NPU", module="DEFAULT"):
    other = "TI_NPU" if mode.endswith("SOFT") else "TI_NPU_SOFT"
    return (
        f"#define TVMGEN_{module}_{mode}\n#ifdef TVMGEN_{module}_{other}\n#error\n#endif\n"
        f"/* Inputs:\n *    Tensor[{source}, float32]\n"
        f" * Outputs:\n *    Tensor[{result}, {output}]\n */\n"
    )


def stand_in(folder, name, source):
    """A Python program that can be run by its name. On Windows it is an .exe, as pip makes them."""
    folder.mkdir(exist_ok=True)
    script = folder.with_name(f"{folder.name}-{name}.py")
    script.write_text(f"import os, sys\nfrom pathlib import Path\n{source}\n", "utf-8")
    maker = ScriptMaker(None, str(folder))
    maker.clobber, maker.set_mode, maker.variants = True, True, {""}
    running = f"import runpy; runpy.run_path({str(script)!a})"
    maker.script_template = running.replace("%", "%%")
    (program,) = maker.make(f"{name} = unused:unused")
    return Path(program)


SINE_LOG = mcu_log("add", "qnn.dense", "FC", "qnn.dense", "multiply")
TVMC = f"""
assert Path("model.onnx").stat().st_size
print(*sys.argv[1:], sep="\\n")
print({SINE_LOG!r}, file=sys.stderr)
Path("artifacts/mod.a").write_text("stand-in")
Path("artifacts/tvmgen_default.h").write_text({mcu_header((1, 1), (1, 1))!r})
"""
NEVER_ENDS = """
import subprocess, time
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
print("processes", os.getpid(), child.pid, "started")
time.sleep(600)
"""


def _write(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
