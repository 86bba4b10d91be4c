"""For a longer run: NPU_WORKBENCH_TRIALS=5000 pytest tests/strangers/test_fuzzing.py"""

import os
from random import Random

import pytest

from npu_workbench.base.errors import InputError
from tests.support.fuzzing import READERS

TRIALS = int(os.environ.get("NPU_WORKBENCH_TRIALS", "60"))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("reader", READERS)
def test_damage_is_read_or_refused(reader, tmp_path):
    trial, refusals = READERS[reader](tmp_path), 0
    for seed in range(TRIALS):
        try:
            trial(Random(seed))
        except InputError:
            refusals += 1
        except Exception as error:
            error.add_note(f"The seed was {seed}.")
            raise
    # A decoder counts damage, and goes on.
    assert (refusals == 0) == reader.endswith("protocol")
