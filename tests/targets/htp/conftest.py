from importlib.util import find_spec

import pytest

from tests.support.tools import not_installed


@pytest.fixture(autouse=True)
def qualcomms_library():
    if find_spec("onnxruntime_qnn") is None:
        not_installed("onnxruntime-qnn")
