"""ONNX's own test of each operator gives its values or a refusal, and never a traceback."""

import warnings
from collections import Counter
from contextlib import suppress
from itertools import cycle

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

from npu_workbench.api import models
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import silent
from npu_workbench.base.runtime import OnnxSession
from npu_workbench.compiler import pipeline
from npu_workbench.engines.emulator import Emulator
from npu_workbench.project.project import Project
from tests.support.projects import sqnr

VENDORS = ("am67a", "f28p55x", "enpu-v6")
RANDOM = ("test_bernoulli", "test_training_dropout")
LEAST_SQNR = 20
"""In decibels. Rounding to 8 bits leaves about 40, and a wrong value next to none."""
KNOWN_DIFFERENCES = {
    "test_softmax_large_number": "values of 0 and 10,000 share 8 bits, which compile reports",
    "test_round": "halves are rounded to 8 bits first",
    "test_thresholdedrelu_example": "a value on the threshold is rounded past it",
    "test_ai_onnx_ml_tree_ensemble_single_tree": "the same, from float64 to float32",
    "test_quantizelinear_int16": "a tie rounds up, not to even",
    "test_quantizelinear_uint16": "the same",
}


def node_tests():
    """Less those that spell an operator out in others, and those with random results."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    return [c for c in cases if "_expanded" not in c.name and not c.name.startswith(RANDOM)]


def as_arrays(values):
    return [numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else v for v in values]


def is_numeric(value):
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "fiub"


def as_exported(case):
    """The model with weights, axes and sizes stored in it, and the inputs that are left."""
    model, values = onnx.ModelProto(), as_arrays(case.data_sets[0][0])
    model.CopyFrom(case.model)
    feed = {}
    for port, value in zip(case.model.graph.input, values, strict=True):
        is_operand = is_numeric(value) and value.dtype.kind == "f" and is_numeric(values[0])
        if not feed or not is_numeric(value) or (is_operand and value.shape == values[0].shape):
            feed[port.name] = value
        else:
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), port.name))
    return model, feed


def outputs_of(case, folder, vendor):
    """Placed on a vendor's chip with its fixes, then quantized. None where no file can feed it."""
    model, feed = as_exported(case)
    path, data = folder / f"{case.name}.onnx", folder / f"{case.name}.npz"
    onnx.save(model, path)
    with suppress(InputError):
        models.inspect(Project(path, vendor), silent)
        models.offer_fixes(Project(path, vendor), silent)
    if not feed or not all(map(is_numeric, feed.values())):
        return None
    np.savez(data, **{name: np.asarray(value)[None] for name, value in feed.items()})
    stages = pipeline.Pipeline(Project(path, "cortex-m4", data).with_settings({"refine": False}))
    program = stages.program
    return Emulator(program)(stages.calibration.feed(0, program.input_buffers)).values()


def in_onnxruntime(case):
    session = OnnxSession(case.model.SerializeToString())
    return session.by_position([np.asarray(each) for each in as_arrays(case.data_sets[0][0])])


def is_right(found, expected):
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(is_right, found, expected))
    if np.shape(found) != np.shape(expected):
        return False
    if not (is_numeric(found) and found.dtype.kind == "f"):
        return np.array_equal(found, expected)
    is_finite = np.isfinite(expected)
    same_ends = np.array_equal(found[~is_finite], expected[~is_finite], equal_nan=True)
    is_near = np.allclose(found[is_finite], expected[is_finite], atol=1e-6)
    return same_ends and (is_near or sqnr(expected[is_finite], found[is_finite]) >= LEAST_SQNR)


def test_each_gives_its_values_or_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "remember", lambda *_: None)  # Nothing is asked for twice.
    counts, wrong = Counter(), []
    for case, vendor in zip(node_tests(), cycle(VENDORS)):
        try:
            outputs = outputs_of(case, tmp_path, vendor)
        except InputError:
            counts["refused"] += 1
            continue
        except Exception as error:
            error.add_note(f"In {case.name}, on {vendor}.")
            raise
        if outputs is None or case.name in KNOWN_DIFFERENCES:
            counts["not compared"] += 1
        elif is_right(list(outputs), as_arrays(case.data_sets[0][1])):
            counts["right"] += 1
        elif is_right(list(outputs), in_onnxruntime(case)):
            counts["as onnxruntime, which departs from the test"] += 1
        else:
            wrong.append(case.name)
    assert not wrong
    assert counts["right"] >= 1000, counts
