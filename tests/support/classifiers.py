"""The corpus's classifiers, scored on evaluation data that takes no part in quantizing."""

from dataclasses import dataclass

import numpy as np

from npu_workbench.base.runtime import OnnxSession
from npu_workbench.compiler.stages.network import prepare
from npu_workbench.data.samples import Samples
from npu_workbench.engines.emulator import Emulator
from npu_workbench.project.project import Project
from tests.support.photos import photo_labels, photo_rows
from tests.support.projects import quantized, sqnr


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
        self.expected = self._outputs(OnnxSession(file.read_bytes()))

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


def _tiny(corpus, model, data):
    calibration = np.load(corpus / "data" / data / "calibration.npy")
    with np.load(corpus / "data" / data / "evaluation.npz") as held_out:
        return Classifier(corpus / "models" / model, calibration, held_out["x"], held_out["labels"])


def keyword_spotter(corpus):
    return _tiny(corpus, "tiny_kws_float.onnx", "kws")


def resnet_8(corpus):
    return _tiny(corpus, "tiny_resnet8_float.onnx", "cifar10")


def mobilenet_v1(corpus):
    parts = photo_rows(corpus, "calibration"), photo_rows(corpus, "evaluation")
    return Classifier(corpus / "models" / "mobilenetv1_025.onnx", *parts, photo_labels(corpus))
