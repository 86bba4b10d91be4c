"""What each method reaches on real models."""

import numpy as np
import pytest

from npu_workbench.targets.cpu.devices import cpu_scheme
from npu_workbench.targets.enpu.scheme import enpu_scheme
from npu_workbench.targets.tinpu.scheme import tinpu_scheme
from tests.support.classifiers import keyword_spotter, mobilenet_v1, resnet_8
from tests.support.schemes import PLAIN, tidl

REFINE = {"refine": True}


@pytest.fixture(scope="module")
def keywords(corpus):
    return keyword_spotter(corpus)


@pytest.fixture(scope="module")
def mobilenet(corpus):
    return mobilenet_v1(corpus)


def test_the_photos_give_mobilenets_known_float_accuracy(mobilenet):
    assert np.sum(mobilenet.expected.argmax(axis=1) == mobilenet.labels) == 227  # 56.8 %


def test_mobilenet_collapses_on_the_enpu_and_refine_restores_it(mobilenet):
    assert mobilenet.score(enpu_scheme(PLAIN)).agreement < 10
    refined = mobilenet.score(enpu_scheme(REFINE))
    assert refined.top_1 >= 53
    assert refined.agreement >= 77


def test_mobilenet_on_a_cortex_m(mobilenet):
    assert mobilenet.score(cpu_scheme(REFINE)).agreement >= 87


def test_keywords_on_a_cortex_m(keywords):
    # onnxruntime's quantize_static gives 27.4 dB with this scheme.
    assert keywords.score(cpu_scheme(PLAIN)).sqnr > 26.4
    assert keywords.score(cpu_scheme(REFINE)).sqnr >= 28.5


def test_resnet_8_on_a_cortex_m(corpus):
    resnet = resnet_8(corpus)
    # onnxruntime's quantize_static gives 21.2 dB with this scheme.
    assert resnet.score(cpu_scheme(PLAIN)).sqnr > 20.2
    assert resnet.score(cpu_scheme(REFINE)).sqnr >= 26


def test_keywords_with_4_bit_weights(keywords):
    plain = keywords.score(tinpu_scheme({"weight_bits": 4} | PLAIN))
    assert plain.sqnr < 16.5 <= keywords.score(tinpu_scheme({"weight_bits": 4} | REFINE)).sqnr


def test_tidls_scale_type_4_beats_type_0_on_keywords(keywords):
    type_0, type_4 = (keywords.score(tidl(quantization_scale_type=kind)) for kind in (0, 4))
    assert type_4.sqnr > type_0.sqnr
