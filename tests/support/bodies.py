"""Bodies for the control flow of test models."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def branch(*nodes, **constants):
    """The body of an If, which gives what its last node writes."""
    stored = [numpy_helper.from_array(np.asarray(v, np.float32), k) for k, v in constants.items()]
    results = [onnx.ValueInfoProto(name=name) for name in nodes[-1].output]
    return helper.make_graph(nodes, "branch", [], results, stored)
