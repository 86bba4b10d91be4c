import os
from importlib.util import find_spec

import pytest


@pytest.fixture(autouse=True)
def qualcomms_library():
    if find_spec("onnxruntime_qnn") is None:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("onnxruntime-qnn is not installed")
