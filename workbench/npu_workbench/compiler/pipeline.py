"""The stages in order. Each runs when it is first asked for, or comes from the cache."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial

from msgspec import structs

from npu_workbench.analysis.accuracy.parts import parts_of
from npu_workbench.analysis.accuracy.score import Accuracy, Split, measure_accuracy
from npu_workbench.analysis.cost.latency import PlacedNode, Work, work_of
from npu_workbench.analysis.sensitivity.errors import LayerErrors
from npu_workbench.base.archive import Record
from npu_workbench.base.arrays import Arrays
from npu_workbench.base.disk import file_digest
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import Aside, Stage, Step, Tick, silent
from npu_workbench.codegen.sources import GeneratedC
from npu_workbench.compiler.accuracy_check import check_accuracy
from npu_workbench.compiler.cache import cache_key, cached, recall, remember
from npu_workbench.compiler.fixes.search import Trial, find_better_tools
from npu_workbench.compiler.results import Check, Inspection, Quantization, Status
from npu_workbench.compiler.stages.code import NoC, generate, signal_plan
from npu_workbench.compiler.stages.datasets import Datasets
from npu_workbench.compiler.stages.handoff import NoHandOff, hand_over
from npu_workbench.compiler.stages.network import Prepared, prepare
from npu_workbench.compiler.stages.placement import Placing, inspect_network, kept, placing_of
from npu_workbench.compiler.stages.sensitivity import find_layer_errors
from npu_workbench.compiler.stages.weights import Basis, Trained, check_fit, load_trained
from npu_workbench.compiler.vendor.readback import read_back
from npu_workbench.compiler.vendor.results import ReadBack, stamp_of
from npu_workbench.data.features.plan import SignalPlan
from npu_workbench.data.kinds import RANDOM
from npu_workbench.data.readers.files import read_samples
from npu_workbench.data.samples import Samples
from npu_workbench.engines.catalog import Engine
from npu_workbench.engines.emulator import Emulator
from npu_workbench.engines.loop import ClosedLoop
from npu_workbench.model.cut import require_numeric_outputs
from npu_workbench.model.graph import Graph, Node
from npu_workbench.model.onnx.writer import float_session
from npu_workbench.model.quantized.prequantized import is_prequantized
from npu_workbench.placement.verdicts import Placement, Verdicts
from npu_workbench.program.program import Program
from npu_workbench.project.project import Project
from npu_workbench.quantize.exchange.prequantized import adopt
from npu_workbench.quantize.hazards import hazards
from npu_workbench.quantize.quantizer import quantize
from npu_workbench.quantize.scheme import Scheme
from npu_workbench.quantize.statistics import Statistics, collect_statistics
from npu_workbench.quantize.training.records import Tuning
from npu_workbench.settings.advice import refuse
from npu_workbench.settings.options import Settings
from npu_workbench.targets.target import Candidate
from npu_workbench.targets.vendor.handoff import Emulation, HandOff, Handover
from npu_workbench.targets.vendor.readback import Subject


class Pipeline:
    def __init__(
        self, project: Project, report: Callable[[Step], None] = silent, is_trial: bool = False
    ) -> None:
        """A trial of settings uses no sample that is kept for scoring, so that those can judge."""
        self.project = project
        self.report = report
        self._is_trial = is_trial

    @cached_property
    def scheme(self) -> Scheme:
        """Settings in conflict stop the stages from here on. Placement gets by without."""
        refuse(self.project.conflicts)
        return self.project.chip.numerics.scheme(self.project.settings)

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
        return self._run(Stage.PLACE, self._placing.place)

    @cached_property
    def inspection(self) -> Inspection:
        project, prepared = self.project, self.prepared
        found = inspect_network(prepared, self.candidate, self.verdicts, project.conflicts)
        if offer := find_better_tools(Trial(prepared, project.settings)):
            return replace(found, better_tools=offer, notices=(offer.summary, *found.notices))
        return found

    @cached_property
    def data(self) -> Datasets:
        require_numeric_outputs(self.network)
        return Datasets(self.project, self.prepared)

    @property
    def calibration(self) -> Samples:
        return self.data.calibration

    @property
    def evaluation(self) -> Samples:
        """The evaluation data or, for want of it, all of the calibration data."""
        return self.data.evaluation

    @cached_property
    def scored(self) -> Samples:
        """The samples that accuracy is measured on."""
        if self._is_trial:
            return self.data.trial_split[1]
        samples, trained = self.evaluation, self._trained_in_use
        if trained and trained.labels is not None and not self.project.evaluation:
            if len(trained.labels) != len(samples):
                raise InputError(
                    f"{self.project.trained} is damaged: it has other samples' labels."
                )
            samples = replace(samples, truth=trained.labels)
        return samples.take(self._held_out) if self._held_out else samples

    @cached_property
    def split(self) -> Split:
        key = cache_key("split", self.program_key, self.scored.digest, self._is_random)
        return cached(key, Split, lambda: self.split_of(self.scored))

    def split_of(self, samples: Samples) -> Split:
        if self.is_prequantized:
            return Split()
        ports, seen = self.network.inputs, self._frames
        if trained := self._trained_in_use:
            seen = self.data.taught if trained.spares_held_out else self.calibration
        known = set(seen.contents(ports))
        share = sum(each in known for each in samples.contents(ports)) / len(samples)
        return Split(share, self._is_trial or self.project.evaluation is None, self._is_random)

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
        basis = Basis.of(self.project, self.prepared, self.data.as_given)
        return Tuning(self._trained.history, self._trained.basis.why_stale(basis))

    @cached_property
    def program(self) -> Program:
        return structs.replace(self._unwired, state=self.data.state)

    @property
    def _unwired(self) -> Program:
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
        program, samples = self.program, self.scored
        key = cache_key(self.program_key, samples.digest, self.split, samples.classes)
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
            is_random=self._is_random,
            tuning=self.tuning,
        )

    @cached_property
    def layer_errors(self) -> LayerErrors:
        """On the samples that are scored."""
        if self.is_prequantized:
            raise InputError(
                "The model is quantized already, so it has no float layers to compare with."
            )
        program, samples, split = self.program, self.scored, self.split
        in_float = self._falls_back if self.scheme.falls_back_in_float else lambda _: False
        layers = self.scheme.layers_of(self.network, side=in_float)
        return self._cached(
            Aside.ANALYSE,
            LayerErrors,
            cache_key("layer errors", self.program_key, samples.digest, split),
            partial(find_layer_errors, self.network, layers, program, samples, split),
        )

    @cached_property
    def accuracy_check(self) -> Check:
        """The layers are searched only when one is to blame, since that takes long."""
        accuracy = self.quantization.accuracy
        check = check_accuracy(self.project, accuracy)
        if check.status is not Status.FAILED or check.origins or self.is_prequantized:
            return check
        return check_accuracy(self.project, accuracy, self.layer_errors)

    @cached_property
    def trial_samples(self) -> Samples:
        """What to compare engines on. A quantized model may have come without data."""
        if self.has_data:
            return self.evaluation
        return read_samples(RANDOM, self.network.inputs, self.data.preprocessing)

    @cached_property
    def signal_plan(self) -> SignalPlan | None:
        return signal_plan(self.project, self.network, self.data)

    def code(self, has_self_test: bool = True) -> GeneratedC | NoC:
        nodes = self.inspection.nodes
        self_test = self.trial_samples if has_self_test else None
        return generate(self.project, self.program, nodes, self.signal_plan, self_test)

    @cached_property
    def handover(self) -> Handover:
        return Handover(
            network=self.network,
            program=self.program,
            layers=self.candidate.layers,
            precision=self.candidate.precision,
            settings=self.project.settings,
            calibration=self.data.taught if self.project.calibration else None,
            model_name=self.project.model.stem,
            is_tuned=self.scheme.calibration.refines and not self.is_prequantized,
            stamp=stamp_of(self.project, self.inspection),
            preprocessing=self.data.preprocessing,
            emulate=lambda: Emulation(self._board_samples, self.quantization.accuracy, self.work),
            with_settings=self._handover_with,
        )

    @cached_property
    def work(self) -> list[Work]:
        pairs = zip(self.inspection.nodes, self.inspection.verdicts, strict=True)
        return work_of(self.program, [PlacedNode(n.label, n.macs, v.placement) for n, v in pairs])

    @cached_property
    def hand_off(self) -> HandOff | NoHandOff | None:
        return hand_over(self.project.chip, self.handover)

    @cached_property
    def read_back(self) -> ReadBack:
        subject = Subject(
            self.candidate,
            self.verdicts,
            calibration=lambda: self.calibration if self.project.calibration else None,
            scored=lambda: self._board_samples,
            split_of=self.split_of,
        )
        return read_back(self.project, self.inspection, subject)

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
        return lambda node: node in verdicts and verdicts[node].is_unquantized

    @cached_property
    def _frames(self) -> Samples:
        taught = self.data.trial_split[0] if self._is_trial else self.data.taught
        return taught.spread(self.scheme.calibration.frames)

    @property
    def _is_random(self) -> bool:
        return not self.is_prequantized and self.calibration.is_random

    @property
    def _held_out(self) -> list[int]:
        """A model that came quantized has seen none of the data."""
        return [] if self.is_prequantized else self.data.held_out

    @property
    def _board_samples(self) -> Samples:
        return self.scored if self.has_data else self.trial_samples

    def _handover_with(self, changes: Settings) -> Handover:
        untrained = structs.replace(self.project, trained=None)
        return Pipeline(untrained.with_settings(changes)).handover

    def _score(self, engine: Engine, tick: Tick) -> Accuracy:
        samples, network = self.scored, self.network
        in_float = map(float_session(network), samples.feeds(network.inputs))
        peaks = {} if self.is_prequantized else self.statistics.peaks
        parts = parts_of(network, peaks, state=[wire.output for wire in self.program.state])
        results = zip(in_float, self._answers(engine, tick), strict=True)
        return measure_accuracy(results, samples, self.split, parts)

    def _answers(self, engine: Engine, tick: Tick) -> Iterator[Arrays]:
        """For the scored samples. State is carried through all the others too, as it will be."""
        loop = ClosedLoop.of(engine, self.program)
        if not (self.program.state and self._held_out):
            return (outputs for _, outputs in loop.run(self.scored, tick))
        held_out = set(self._held_out)
        steps = enumerate(loop.run(self.calibration, tick))
        return (outputs for at, (_, outputs) in steps if (at in held_out) != self._is_trial)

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
            yield from hazards(self.network, self.statistics, self.program)
        if self.has_data:
            yield from self.scored.notices
            yield from self.accuracy.notices

    def _run(self, stage: Stage | Aside, compute: Callable[[Tick], Record]) -> Record:
        self.report(Step(stage, 0.0))
        result = compute(lambda share: self.report(Step(stage, share)))
        self.report(Step(stage, 1.0))
        return result

    def _cached(
        self, stage: Stage | Aside, kind: type[Record], key: str, compute: Callable[[Tick], Record]
    ) -> Record:
        if (record := recall(key, kind)) is not None:
            self.report(Step(stage, 1.0, was_cached=True))
            return record
        record = self._run(stage, compute)
        remember(key, record)
        return record
