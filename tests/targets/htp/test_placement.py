"""Placement by the real compiler."""

import json
import os
import time

import numpy as np
import pytest

from npu_workbench.base.errors import TargetUnavailable
from npu_workbench.placement.verdicts import Placement
from npu_workbench.targets.catalog import target_named
from npu_workbench.targets.htp.process import LibraryError, Process
from npu_workbench.targets.htp.socs import SOCS, HtpSoc
from npu_workbench.targets.htp.tools import compile_for
from tests.compiler.test_network import check_everywhere
from tests.support.nets import Net
from tests.support.projects import verdicts_of

TARGET = "htp-sm8650"


def quantized(net, dtype, constant=None):
    grid = (np.float32(0.05), np.zeros((), dtype))
    if constant is not None:
        return net.node("DequantizeLinear", (20 * constant).astype(dtype), *grid)
    net.add("QuantizeLinear", *grid)
    return net.add("DequantizeLinear", *grid)


@pytest.mark.parametrize("soc", SOCS, ids=lambda soc: soc.name)
def test_an_erf_in_the_middle_falls_back_with_qualcomms_reason(soc, tmp_path, cli, capfd):
    net = Net((1, 4, 8, 8))
    net.conv(8)
    net.add("Erf", name="bend")
    net.conv(4)
    printed = cli("check", net.save(tmp_path), "--target", f"htp-{soc.name}", "--json").stdout
    result = json.loads(printed)
    assert (result["basis"], result["subgraphs"]) == ("measured", 2)
    assert [(node["placement"], node["subgraph"]) for node in result["nodes"]] == [
        ("accelerator", 0),
        ("fallback", None),
        ("accelerator", 1),
    ]
    (reason,) = result["nodes"][1]["reasons"]
    assert "type `Erf` are not supported by QNN EP. Erf node `bend`" in reason["message"]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", ["", "same_token_1"])
def test_nodes_are_found_again_whatever_they_were_called_or_fused_into(name, tmp_path, cli):
    net = Net((1, 4, 8, 8))
    net.conv(4)
    net.add("BatchNormalization", *np.ones((4, 4)))
    net.add("Relu")
    net.add("MaxPool", kernel_shape=[2, 2], dilations=[2, 2])
    net.add("MaxPool", kernel_shape=[2, 2])
    for node in net.nodes:
        node.name = name
    result = json.loads(cli("check", net.save(tmp_path), "--target", TARGET, "--json").stdout)
    placements = [node["placement"] for node in result["nodes"]]
    assert placements == ["accelerator"] * 3 + ["fallback", "accelerator"]
    assert "only supports dilations 1" in result["nodes"][3]["reasons"][0]["message"]


def test_a_failure_without_a_cause_is_explained(tmp_path):
    net = Net((1, 2, 2, 2, 4))
    net.add("Softmax", name="five")
    net.add("Unsqueeze", np.array([0]))
    net.add("Softmax", name="six")
    net.node("NonZero", "x")
    net.add("Transpose", name="unsized")
    verdicts = verdicts_of(net, tmp_path, TARGET, outputs=("six_out", net.last))
    assert verdicts["five"].placement is Placement.ACCELERATOR
    assert "Failed to add" in verdicts["six"].reasons[0].message
    assert "6 axes, and the HTP takes 5" in verdicts["six"].reasons[0].message
    assert "only known at run time" in verdicts["unsized"].reasons[0].message


def test_a_throw_blocks_the_nodes_that_cause_it_and_no_others(tmp_path):
    net = Net((1, 4, 8, 8), opset=21)
    source = quantized(net, np.uint8)
    for name, dtype in (("first", np.int16), ("fine", np.int8), ("last", np.int16)):
        net.node("Conv", source, quantized(net, dtype, net.weights(4, 4, 1, 1)), name=name)
        source = quantized(net, np.uint8)
    verdicts = verdicts_of(net, tmp_path, TARGET)
    placements = [verdicts[name].placement for name in ("first", "fine", "last")]
    assert placements == [Placement.BLOCKED, Placement.ACCELERATOR, Placement.BLOCKED]
    assert "quantized to int16" in verdicts["last"].reasons[0].message


def test_a_custom_operator_leaves_the_rest_its_verdicts(tmp_path):
    net = Net((1, 4, 8, 8))
    net.conv(4, name="known")
    net.add("Magic", name="custom", domain="example")
    net.add("Relu", name="after")
    verdicts = verdicts_of(net, tmp_path, TARGET)
    assert verdicts["known"].placement is Placement.ACCELERATOR
    assert verdicts["custom"].reasons[0].rule == "htp.custom"
    assert verdicts["after"].uncertain


def test_a_backend_that_does_not_start_is_no_verdict():
    net = Net((1, 4))
    net.dense(4)
    with pytest.raises(TargetUnavailable, match="did not start"):
        compile_for(HtpSoc("SM1", 99_999, ""), net.model().SerializeToString(), seconds=60)


def test_a_process_that_crashes_or_never_ends_is_reported_and_cleared_away():
    crashing, endless = Process(), Process()
    with pytest.raises(LibraryError, match="exit code 7"):
        crashing.call(os._exit, 7)
    with pytest.raises(TimeoutError):
        endless.call(time.sleep, 600, seconds=0.1)
    folders = [crashing.folder, endless.folder]
    crashing.close()
    endless.close()
    assert not any(folder.exists() for folder in folders)


@pytest.mark.parametrize("name", ["superres_customops", "silero_vad_if", "ultraface_rfb320"])
def test_awkward_models_get_their_verdicts(name, corpus):
    check_everywhere(corpus / f"models/{name}.onnx", [target_named(TARGET)])
