"""The stages in order. Each runs when it is first asked for, or comes from the cache."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial

from npu_workbench.analysis.accuracy import Accuracy, measure_accuracy
from npu_workbench.archive import Record
from npu_workbench.compiler.cache import cache_key, recall, remember
from npu_workbench.compiler.datasets import read_data
from npu_workbench.compiler.inspecting import inspect_network
from npu_workbench.compiler.offering import Trial, find_better_tools
from npu_workbench.compiler.placing import Placing, kept, placing_of
from npu_workbench.compiler.preparing import Prepared, prepare
from npu_workbench.compiler.results import Inspection, Quantization, Stage, Step
from npu_workbench.compiler.trained import Basis, Trained, check_fit, load_trained
from npu_workbench.data.samples import Samples
from npu_workbench.disk import file_digest
from npu_workbench.emulator.engines import Engine
from npu_workbench.emulator.fast import Emulator
from npu_workbench.errors import InputError
from npu_workbench.model.graph import Graph, Node
from npu_workbench.model.prequantized import is_prequantized
from npu_workbench.model.writing import float_session
from npu_workbench.placement.verdicts import Placement, Verdicts
from npu_workbench.program.program import Program
from npu_workbench.progress import Tick, silent
from npu_workbench.project.project import Project
from npu_workbench.quantize.coverage import coverage_notice
from npu_workbench.quantize.prequantized import adopt
from npu_workbench.quantize.quantizer import quantize
from npu_workbench.quantize.scheme import Scheme
from npu_workbench.quantize.statistics import Statistics, collect_statistics
from npu_workbench.quantize.training.records import Tuning
from npu_workbench.targets.advice import refuse
from npu_workbench.targets.target import Candidate


class Pipeline:
    def __init__(self, project: Project, report: Callable[[Step], None] = silent) -> None:
        self.project = project
        self.report = report

    @cached_property
    def scheme(self) -> Scheme:
        """Settings in conflict stop the stages from here on. Placement gets by without."""
        refuse(self.project.conflicts)
        return self.project.chip.scheme(self.project.settings)

    @cached_property
    def prepared(self) -> Prepared:
        return self._run(Stage.OPEN, lambda _: prepare(self.project))

    @property
    def network(self) -> Graph:
        return self.prepared.network

    @property
    def candidate(self) -> Candidate:
        return self._placing.candidate

    @cached_property
    def verdicts(self) -> Verdicts:
        placing = self._placing
        return self._run(Stage.PLACE, lambda _: placing.verdicts)

    @cached_property
    def inspection(self) -> Inspection:
        project, prepared = self.project, self.prepared
        found = inspect_network(prepared, self.candidate, self.verdicts, project.conflicts)
        if offer := find_better_tools(Trial(prepared, project.settings)):
            return replace(found, better_tools=offer, notices=(offer.summary, *found.notices))
        return found

    @cached_property
    def calibration(self) -> Samples:
        if self.project.calibration is None:
            raise InputError(
                "Quantizing needs calibration data: a file or folder of samples, or 'random'."
            )
        return read_data(self.project.calibration, self.project, self.network)

    @cached_property
    def evaluation(self) -> Samples:
        """The evaluation data or, for want of it, the calibration data."""
        if self.project.evaluation is None:
            return self.calibration
        return read_data(self.project.evaluation, self.project, self.network)

    @cached_property
    def is_prequantized(self) -> bool:
        """Such a model keeps its own scales, so data serves only to score it."""
        return is_prequantized(self.network)

    @property
    def has_data(self) -> bool:
        return bool(self.project.calibration or self.project.evaluation)

    @cached_property
    def statistics(self) -> Statistics:
        network, frames, tail = self.network, self._frames, self.scheme.calibration.tail
        return self._cached(
            Stage.CALIBRATE,
            Statistics,
            cache_key(self.prepared.key, frames.digest, tail),
            lambda tick: collect_statistics(network, frames, tail, tick),
        )

    @cached_property
    def tuning(self) -> Tuning | None:
        if self._trained is None:
            return None
        basis = Basis.of(self.project, self.prepared, self.calibration)
        return Tuning(self._trained.history, self._trained.basis.why_stale(basis))

    @cached_property
    def program(self) -> Program:
        if self.is_prequantized:
            network, scheme, falls_back = self.network, self.scheme, self._falls_back
            return self._run(Stage.QUANTIZE, lambda _: adopt(network, scheme, falls_back))
        if trained := self._trained_in_use:
            return self._run(Stage.QUANTIZE, lambda _: trained.program)
        quantizer = self.quantizer
        return self._cached(
            Stage.QUANTIZE, Program, self.program_key, lambda tick: quantizer(self._frames, tick)
        )

    @property
    def quantizer(self) -> Callable[[Samples, Tick], Program]:
        """The project's method, with the stages before it done."""
        falls_back, statistics = self._falls_back, self.statistics
        return partial(quantize, self.network, self.candidate.precision, falls_back, statistics)

    @cached_property
    def accuracy(self) -> Accuracy:
        program, samples = self.program, self.evaluation
        key = cache_key(self.program_key, samples.digest, self._standing, samples.classes)
        return self._cached(
            Stage.EVALUATE, Accuracy, key, lambda tick: self._score(Emulator(program), tick)
        )

    def accuracy_on(self, engine: Engine) -> Accuracy:
        return self._run(Stage.EVALUATE, lambda tick: self._score(engine, tick))

    @cached_property
    def quantization(self) -> Quantization:
        weight_bytes = self.program.weight_bytes
        return Quantization(
            accuracy=self.accuracy if self.has_data else None,
            weight_bytes=weight_bytes,
            notices=tuple(dict.fromkeys(self._notices())),
            is_random=not self.is_prequantized and self.calibration.is_random,
            tuning=self.tuning,
            frames_wanted=len(self.calibration) if self._coverage_notice else None,
        )

    @property
    def program_key(self) -> str:
        data = None if self.is_prequantized else self._frames.digest
        project = self.project
        weights = file_digest(project.trained) if project.trained and self._trained_in_use else None
        return cache_key(self.prepared.key, data, project.target, project.program_settings, weights)

    @cached_property
    def _placing(self) -> Placing:
        return kept(placing_of(self.project.chip, self.network, self.project.settings))

    @cached_property
    def _trained(self) -> Trained | None:
        path = self.project.trained
        return load_trained(path) if path and not self.is_prequantized else None

    @property
    def _trained_in_use(self) -> Trained | None:
        path, trained = self.project.trained, self._trained
        if not (path and trained and self.tuning) or self.tuning.stale:
            return None
        check_fit(trained, self.prepared, path)
        return trained

    @property
    def _falls_back(self) -> Callable[[Node], bool]:
        verdicts = self.verdicts
        return lambda node: node in verdicts and verdicts[node].placement.is_refusal

    @cached_property
    def _frames(self) -> Samples:
        return self.calibration.first(self.scheme.calibration.frames)

    @cached_property
    def _coverage_notice(self) -> str:
        if self.is_prequantized:
            return ""
        return coverage_notice(self.calibration, self.statistics, self.scheme.calibration)

    @property
    def _standing(self) -> tuple[bool, bool]:
        """Whether the evaluation data is held out, and whether the calibration was random."""
        if self.is_prequantized:
            return True, False
        return self.evaluation.digest != self.calibration.digest, self.calibration.is_random

    def _score(self, engine: Engine, tick: Tick) -> Accuracy:
        samples = self.evaluation
        results = zip(
            map(float_session(self.network), samples.feeds(self.network.inputs, tick)),
            map(engine, samples.feeds(self.program.input_buffers)),
            strict=True,
        )
        return measure_accuracy(results, samples, *self._standing)

    def _notices(self) -> Iterator[str]:
        if any(verdict.placement is Placement.BLOCKED for verdict in self.verdicts.values()):
            yield "The vendor's tools would refuse this model. Its blocked nodes run in float here."
        if self.is_prequantized:
            yield "The model is quantized already, and keeps its own scales."
        else:
            if self.tuning:
                yield self.tuning.stale or "The weights are fine-tuned."
            yield from self.calibration.notices
            yield from self.statistics.notices(self.candidate.layers, self.scheme.calibration)
            if self._coverage_notice:
                yield self._coverage_notice
        if self.has_data:
            yield from self.evaluation.notices
            yield from self.accuracy.notices

    def _run(self, stage: Stage, compute: Callable[[Tick], Record]) -> Record:
        self.report(Step(stage, 0.0))
        result = compute(lambda share: self.report(Step(stage, share)))
        self.report(Step(stage, 1.0))
        return result

    def _cached(
        self, stage: Stage, kind: type[Record], key: str, compute: Callable[[Tick], Record]
    ) -> Record:
        if (record := recall(key, kind)) is not None:
            self.report(Step(stage, 1.0, was_cached=True))
            return record
        record = self._run(stage, compute)
        remember(key, record)
        return record
