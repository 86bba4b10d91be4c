"""What each method reaches on real models. The evaluation data takes no part in quantizing."""

from dataclasses import dataclass

import numpy as np
import pytest

from npu_workbench.compiler.preparing import prepare
from npu_workbench.data.samples import Samples
from npu_workbench.emulator.fast import Emulator
from npu_workbench.project.project import Project
from npu_workbench.runtime import Session
from npu_workbench.targets.cpu.scheme import cpu_scheme
from npu_workbench.targets.enpu.scheme import enpu_scheme
from npu_workbench.targets.tinpu.scheme import tinpu_scheme
from tests.support.photos import photo_labels, photo_rows
from tests.support.projects import quantized, sqnr
from tests.support.schemes import tidl

REFINE = {"refine": True}


@dataclass
class Score:
    top_1: float
    agreement: float
    sqnr: float


class Classifier:
    def __init__(self, file, calibration, rows, labels):
        self.graph = prepare(Project(file, "am67a")).network
        self.calibration, self.labels = calibration, labels
        self.samples = Samples({self.graph.inputs[0].name: rows})
        self.expected = self._outputs(Session(file.read_bytes()))

    def score(self, scheme):
        found = self._outputs(Emulator(quantized(self.graph, scheme, self.calibration)))
        answers = found.argmax(axis=1)
        return Score(
            100 * np.mean(answers == self.labels).item(),
            100 * np.mean(answers == self.expected.argmax(axis=1)).item(),
            sqnr(self.expected, found).item(),
        )

    def _outputs(self, engine):
        feeds = self.samples.feeds(self.graph.inputs)
        return np.concatenate([engine(feed)[self.graph.outputs[0].name] for feed in feeds])


def tiny(corpus, model, data):
    calibration = np.load(corpus / "data" / data / "calibration.npy")
    with np.load(corpus / "data" / data / "evaluation.npz") as held_out:
        return Classifier(corpus / "models" / model, calibration, held_out["x"], held_out["labels"])


@pytest.fixture(scope="module")
def keywords(corpus):
    return tiny(corpus, "tiny_kws_float.onnx", "kws")


@pytest.fixture(scope="module")
def mobilenet(corpus):
    parts = photo_rows(corpus, "calibration"), photo_rows(corpus, "evaluation")
    return Classifier(corpus / "models" / "mobilenetv1_025.onnx", *parts, photo_labels(corpus))


def test_the_photos_give_mobilenets_known_float_accuracy(mobilenet):
    assert np.sum(mobilenet.expected.argmax(axis=1) == mobilenet.labels) == 227  # 56.8 %


def test_mobilenet_collapses_on_the_enpu_and_refine_restores_it(mobilenet):
    assert mobilenet.score(enpu_scheme({})).agreement < 10
    refined = mobilenet.score(enpu_scheme(REFINE))
    assert refined.top_1 >= 53
    assert refined.agreement >= 77


def test_mobilenet_on_a_cortex_m(mobilenet):
    assert mobilenet.score(cpu_scheme(REFINE)).agreement >= 87


def test_keywords_on_a_cortex_m(keywords):
    # onnxruntime's quantize_static gives 27.4 dB with this scheme.
    assert keywords.score(cpu_scheme({})).sqnr > 26.4
    assert keywords.score(cpu_scheme(REFINE)).sqnr >= 28.5


def test_resnet_8_on_a_cortex_m(corpus):
    resnet = tiny(corpus, "tiny_resnet8_float.onnx", "cifar10")
    # onnxruntime's quantize_static gives 21.2 dB with this scheme.
    assert resnet.score(cpu_scheme({})).sqnr > 20.2
    assert resnet.score(cpu_scheme(REFINE)).sqnr >= 26


def test_keywords_with_4_bit_weights(keywords):
    plain = keywords.score(tinpu_scheme({"weight_bits": 4}))
    assert plain.sqnr < 16.5 <= keywords.score(tinpu_scheme({"weight_bits": 4} | REFINE)).sqnr


def test_tidls_scale_type_4_beats_type_0_on_keywords(keywords):
    type_0, type_4 = (keywords.score(tidl(quantization_scale_type=kind)) for kind in (0, 4))
    assert type_4.sqnr > type_0.sqnr
