import ast

import pytest

from npu_workbench.base.errors import InputError
from npu_workbench.settings.layer_lists import lists_as_text, lists_in_text
from npu_workbench.targets.tidl.options import WIDE_OUTPUTS, WIDE_WEIGHTS

WEIGHTS, OUTPUTS = WIDE_WEIGHTS.key, WIDE_OUTPUTS.key
LAYERS = {name: name for name in ("a:0", "/b/Relu", "412", "c d", "e[0]")} | {"node": "412"}


def read(text):
    return lists_in_text(text, WIDE_WEIGHTS, [WIDE_WEIGHTS, WIDE_OUTPUTS], LAYERS)


@pytest.mark.parametrize(
    "text",
    [
        "a:0,/b/Relu,412",
        " a:0  /b/Relu\r\nnode, 412,",
        "['a:0', '/b/Relu', '412']",
        '"a:0, /b/Relu, 412"',
        "- a:0\n- /b/Relu\n- 412",
        f"'{WEIGHTS}' : 'a:0, /b/Relu, 412',  # the first layers",
        f'options["{WEIGHTS}"] = "a:0 /b/Relu 412"',
        "params_16bit_names_list: a:0, /b/Relu, 412",
    ],
)
def test_a_list_is_read_as_people_have_it(text):
    assert read(text) == {WEIGHTS: ("a:0", "/b/Relu", "412")}


def test_keys_send_names_to_their_own_lists():
    expected = {OUTPUTS: ("412", "a:0"), WEIGHTS: ("/b/Relu",)}
    assert read(f"{OUTPUTS}: 412, a:0\n{WEIGHTS}: /b/Relu") == expected


def test_what_is_copied_is_python_and_can_be_pasted():
    lists = {WEIGHTS: (), OUTPUTS: ("e[0]", "c d", "a:0")}
    text = lists_as_text(lists)
    assert ast.literal_eval(f"{{{text}}}") == {WEIGHTS: "", OUTPUTS: "e[0], c d, a:0"}
    assert read(text) == lists


def test_an_unknown_name_is_offered_the_nearest():
    with pytest.raises(InputError, match="Did you mean '/b/Relu'"):
        read("412, /b/relu")
