"""For each reader: make sound files in a folder, and return a trial that damages and reads one.

A trial may raise InputError, and nothing else.
"""

import io
import json
import zipfile
from copy import deepcopy
from functools import partial

import numpy as np
import soundfile
import yaml
from cobs import cobs
from msgspec.structs import replace
from PIL import Image

from npu_workbench.base.archive import load_record, save_record
from npu_workbench.codegen.options import COptions
from npu_workbench.codegen.sources import generate_c
from npu_workbench.compiler.bundle.manifest import read_manifest
from npu_workbench.compiler.bundle.writer import compile_bundle
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.data.features.modelmaker import steps_in_header
from npu_workbench.data.readers.boxes import find_boxes
from npu_workbench.data.readers.files import read_samples
from npu_workbench.data.readers.masks import find_masks
from npu_workbench.engines.emulator import Emulator
from npu_workbench.engines.reference import Reference
from npu_workbench.live.protocols.binary.c_struct import layout_of_struct
from npu_workbench.live.protocols.binary.decoder import BinaryDecoder
from npu_workbench.live.protocols.dap import DapDecoder
from npu_workbench.live.protocols.text import TextDecoder
from npu_workbench.live.protocols.workbench import WorkbenchDecoder
from npu_workbench.live.recording import Recorder, channels_file
from npu_workbench.live.sources.replay import Replay, read_stretch
from npu_workbench.model.graph import Tensor
from npu_workbench.program.program import Program
from npu_workbench.program.validity import check_program
from npu_workbench.project.file import load_project, save_project
from npu_workbench.project.project import Project
from npu_workbench.project.sources import open_source
from npu_workbench.targets.catalog import target_named
from npu_workbench.targets.tidl.detection.layer import replaced_nodes, written_prototxt
from npu_workbench.targets.tidl.handoff.existing import read_configuration
from tests.codegen.programs import every_layer
from tests.data import test_boxes
from tests.support import boards, dap_board, own_firmware, vendor_results
from tests.support.mutations import mutate_message, mutate_tree, mutated
from tests.support.random_nets import random_net
from tests.support.schemes import SCHEMES
from tests.support.tflite import UNIT_STRIDES, Lite
from tests.targets.tidl.cases import arithmetic, movement, windows
from tests.targets.tidl.test_delegate import in_int8


def damaging(paths, read):
    sound = {path: path.read_bytes() for path in paths}
    read()

    def trial(random):
        victim = random.choice(paths)
        for path, content in sound.items():
            path.write_bytes(mutated(content, random) if path == victim else content)
        read()

    return trial


def model(folder):
    """The cases of TIDL's rules have nearly every operator."""
    sides = (movement.CASES | windows.CASES | arithmetic.CASES).values()
    nets = [random_net(seed, depth=4) for seed in range(12)]
    nets += [case.net for within, _ in sides for case in within]

    def trial(random):
        proto = deepcopy(random.choice(nets).model())
        mutate_message(proto, random)
        content = proto.SerializeToString()
        path = folder / f"{random.getrandbits(32)}.onnx"
        path.write_bytes(mutated(content, random) if random.random() < 0.3 else content)
        target = random.choice(["am67a", "f28p55x", "enpu-v6", "cortex-m4"])
        return Pipeline(Project(path, target)).inspection

    return trial


def tflite(folder):
    lite = Lite((1, 8, 8, 3))
    skip = lite.conv(3, 4)
    lite.add("MAX_POOL_2D", table="Pool2D", filter_height=3, filter_width=3, **UNIT_STRIDES)
    lite.add("ADD", skip, table="Add")
    lite.add("PAD", [[0, 0], [1, 1], [1, 1], [0, 0]])
    lite.add("MEAN", [1, 2], table="Reducer")
    lite.add("FULLY_CONNECTED", lite.weights(2, 4), lite.weights(2), table="FullyConnected")
    lite.add("SOFTMAX", table="Softmax", beta=1.0)
    sound = [lite.content(), in_int8().content()]

    def trial(random):
        path = folder / f"{random.getrandbits(32)}.tflite"
        content = bytearray(random.choice(sound))
        for _ in range(random.randint(1, 3)):  # In place, so that most offsets stay valid.
            content[random.randrange(len(content))] = random.choice([0, 1, 2, 4, 127, 128, 255])
        path.write_bytes(mutated(content, random) if random.random() < 0.2 else content)
        return Pipeline(Project(path, random.choice(["am67a", "cortex-m4"]))).inspection

    return trial


def project(folder):
    settings = {"mean": "1,2", "weight_bits": 4, "labels": "a.csv", "cut_outputs": "a,b"}
    settings |= {"scale": "1/255", "window": 8, "constants": "a=1", "c_module": "net"}
    sound = open_source("example:sine", None).with_settings(settings)
    save_project(replace(sound, shapes={"x": (1, 1)}), path := folder / "a.npuproj")

    def read():
        loaded = load_project(path)
        return loaded.effective_settings, loaded.conflicts, loaded.preprocessing

    return damaging([path], read)


def manifest(folder):
    sine = open_source("example:sine", None).with_settings({"generate_c": "never"})
    compile_bundle(Pipeline(sine), folder / "bundle")
    return damaging([folder / "bundle" / "manifest.json"], lambda: read_manifest(folder / "bundle"))


def archive(folder):
    save_record(path := folder / "a.zip", every_layer(SCHEMES["cpu"])[0])
    return damaging([path], lambda: load_record(path, Program))


def program(folder, engines=(Reference, Emulator)):
    save_record(path := folder / "a.zip", every_layer(SCHEMES["cpu"])[0])
    with zipfile.ZipFile(path) as sound:
        members = {name: sound.read(name) for name in sound.namelist()}

    def trial(random):
        record = json.loads(members["record.json"])
        mutate_tree(record, random)
        with zipfile.ZipFile(path, "w") as changed:
            for name, content in (members | {"record.json": json.dumps(record)}).items():
                changed.writestr(name, content)
        check_program(found := load_record(path, Program), path)
        generate_c(found, COptions())
        for engine in engines:
            engine(found)({b.name: np.ones(b.shape, b.dtype) for b in found.input_buffers})

    return trial


def data(suffix, folder):
    values = np.random.default_rng(0).integers(0, 255, (6, 4, 3), np.uint8)
    path, shape = folder / f"a.{suffix}", (1, 4, 3)
    match suffix:
        case "npy":
            np.save(path, values)
        case "npz":
            np.savez_compressed(path, x=values, labels=np.arange(6))
        case "csv":
            rows = (f"{n / 10},{a},{b},{c}.5,on" for n, (a, b, c) in enumerate(values[:, 0]))
            path.write_text("\n".join(["time,a,b,c,label", *rows]))
        case "wav" | "flac":
            soundfile.write(path, values.reshape(-1, 3) / 255, 8000)
        case _:
            Image.fromarray(values).save(path)
            shape = (1, 3, 4, 4)
    return damaging([path], partial(_read_all, path, shape))


def labels(folder):
    for name in "abc":
        np.save(folder / f"{name}.npy", np.zeros((1, 2)))
    (path := folder / "labels.csv").write_text("file,label\na.npy,cat\nb.npy,dog\nc.npy,cat\n")
    return damaging([path], partial(_read_all, folder, (1, 2)))


def boxes(files, named, folder):
    Image.new("RGB", (40, 20)).save(folder / "a.jpg")
    for name, text in files.items():
        (folder / name).write_text(text)
    photos = read_samples(folder, test_boxes.PORTS, is_labelled=False).photos
    return damaging([folder / name for name in files], partial(find_boxes, folder, photos, named))


def mask(folder):
    for name in ("images", "masks"):
        (folder / name).mkdir()
        Image.new("P", (40, 20), 1).save(folder / name / "a.png")
    photos = read_samples(folder / "images", test_boxes.PORTS, is_labelled=False).photos

    def read():
        return find_masks(folder / "images", photos, "", True).attached(photos[0]).mask()

    return damaging([folder / "masks" / "a.png"], read)


def prototxt(folder):
    project = open_source("example:detector", None).with_settings(
        {"object_detection:meta_arch_type": 8}
    )
    network = Pipeline(project).network
    (path := folder / "a.prototxt").write_bytes(written_prototxt(network, project.settings))
    project = project.with_settings({"object_detection:meta_layers_names_list": str(path)})
    return damaging([path], lambda: replaced_nodes(network, project.settings))


def configuration(folder):
    options = {option.key: option for option in target_named("am67a").options}
    given = {
        "tensor_bits": 16,
        "deny_list:layer_type": "Add",
        "advanced_options": {"calibration_frames": 5},
    }
    (paths := [folder / "config.yaml", folder / "compile.py"])[0].write_text(
        yaml.safe_dump({"compile_options": given, "models": {"a": {"path": "a.onnx"}}})
    )
    paths[1].write_text(f"import os\noptions = {given}\noptions['accuracy_level'] = 1\n")
    return damaging(paths, lambda: [read_configuration(options, each, folder) for each in paths])


def features_header(folder):
    flags = "".join(f"#define FE_{flag}\n" for flag in ("FFT", "BIN", "LOG", "CONCAT", "DC_REM"))
    sizes = {"VARIABLES": 3, "FRAME_SIZE": 256, "FEATURE_SIZE_PER_FRAME": 16, "NUM_FRAME_CONCAT": 8}
    sizes |= {"FFT_BIN_SIZE": 8, "MIN_FFT_BIN": 1, "LOG_MUL": 20, "LOG_BASE": 10.0, "LOG_TOL": 1e-6}
    text = flags + "".join(f"#define FE_{key} {value}\n" for key, value in sizes.items())
    (path := folder / "user_input_config.h").write_text(text)
    return damaging([path], partial(steps_in_header, path))


def features(folder):
    steps = "lowpass(100, 9), decimate(2), frames(16, step=8), taper, spectrum, mel(4), log, dct(3)"
    soundfile.write(path := folder / "a.wav", np.zeros(900), 8000)
    ports = [Tensor("x", "float32", (1, 4, 3), True)]

    def trial(random):
        text = mutated(steps.encode(), random).decode(errors="replace")
        project = Project(path, "cortex-m4").with_settings({"features": text})
        return list(read_samples(path, ports, project.preprocessing).feeds(ports))

    return trial


def c_struct(_):
    stream = bytes(range(256)) * 4

    def trial(random):
        source = mutated(own_firmware.SOURCE.encode(), random).decode(errors="replace")
        _heard(BinaryDecoder(layout_of_struct(source)), [stream])

    return trial


def _read_all(path, shape):
    ports = [Tensor("x", "float32", shape, True)]
    return list(read_samples(path, ports).feeds(ports))


def recording(folder):
    stream = boards.description() + b"".join(map(boards.sample, (0, 1, 2, 5, 6)))
    Recorder(path := folder / "a.csv").write(_heard(WorkbenchDecoder(), [stream]))
    return damaging([path, channels_file(path)], lambda: (Replay(path).read(0), read_stretch(path)))


def tidl_results(folder):
    network, built = vendor_results.vision_net().save(folder), folder / "built"
    log = vendor_results.write_artifacts(network, built / "artifacts", {"pool": "Too wide"})
    (built / "build.log").write_text(log)
    cycles = folder / "tidl_trace_subgraph_0_perf.csv"
    cycles.write_text(vendor_results.cycle_table({1: 20, 2: 900, 3: 30}))
    pipeline = Pipeline(Project(network, "am67a", results=(built, cycles)))
    paths = [*sorted(built.rglob("*.txt")), built / "build.log", cycles]
    return damaging(paths, partial(Pipeline.read_back.func, pipeline))


def mcu_results(folder):
    paths = [folder / "build.log", folder / "tvmgen_default.h"]
    paths[0].write_text(vendor_results.SINE_LOG)
    paths[1].write_text(vendor_results.mcu_header((1, 1), (1, 1)))
    pipeline = Pipeline(replace(open_source("example:sine", None), results=tuple(paths)))
    return damaging(paths, partial(Pipeline.read_back.func, pipeline))


def workbench_protocol(_):
    """The damage lies under a good checksum, as a faulty firmware's would."""
    frames = [boards.description(), *map(boards.sample, range(3))] * 2
    messages = [cobs.decode(frame.strip(b"\0"))[:-4] for frame in frames]

    def trial(random):
        changed = (mutated(each, random) if random.random() < 0.3 else each for each in messages)
        _heard(WorkbenchDecoder(), map(boards.framed, changed))

    return trial


def text_protocol(_):
    lines = b"time,a (V),b\n0.1,1,2\n0.2,3,4\nx:1 y:2\n>z:3\n1 2 3\nready\n" * 2
    return lambda random: _heard(TextDecoder(), io.BytesIO(mutated(lines, random)))


def dap_protocol(_):
    def trial(random):
        replies = dap_board.replies({2: dap_board.listed(2, mutated(dap_board.VIBRATION, random))})
        if random.random() < 0.5:
            code = random.choice(list(replies := dap_board.replies()))
            replies[code] = dap_board.frame(code, mutated(replies[code][3:-1], random))
        decoder, samples = DapDecoder(), b"".join(map(dap_board.vibration, range(4)))
        decoder.connect(0)
        for step in range(12):
            request = decoder.outgoing()
            decoder.feed(replies.get(request[1], b"") if request else b"", step / 5)
        boards.decode(decoder, samples, mutated(samples, random), start=2.4)

    return trial


def _heard(decoder, chunks):
    decoder.connect(0)
    return boards.decode(decoder, *chunks)


_SUFFIXES = ("npy", "npz", "csv", "wav", "flac", "png", "jpg", "bmp", "tiff", "webp", "ppm")
_BOXES = {
    "yolo": {"a.txt": test_boxes.YOLO, "data.yaml": "names: [cat, dog]"},
    "voc": {"a.xml": test_boxes.VOC},
    "coco": {"a.json": test_boxes.coco()},
}
READERS = {suffix: partial(data, suffix) for suffix in _SUFFIXES}
READERS |= {
    kind: partial(boxes, files, "a.json" * (kind == "coco")) for kind, files in _BOXES.items()
}
READERS |= {
    reader.__name__: reader
    for reader in (
        *(tflite, mask, prototxt, configuration, features_header, features, c_struct),
        *(model, project, manifest, archive, program, labels, recording),
        *(tidl_results, mcu_results, workbench_protocol, text_protocol, dap_protocol),
    )
}
