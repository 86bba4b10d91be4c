import re
from pathlib import Path
from pkgutil import resolve_name

PAGE = Path(__file__).parents[2] / "docs" / "reference" / "limits.md"
UNITS = {"": 1, " MiB": 2**20, " GiB": 2**30}
CONSTANTS = {
    "Model | File": "model.onnx.file:LARGEST_MODEL",
    "Model | External weights": "model.onnx.file:LARGEST_WEIGHTS",
    "Model | Nodes": "model.onnx.file:MOST_NODES",
    "Model | Nesting": "model.onnx.file:DEEPEST_NESTING",
    "Model | Elements of a tensor": "base.arrays:LARGEST_TENSOR",
    "Model | Axes of a tensor": "base.arrays:MOST_AXES",
    "Model | Elements of all folded constants": "model.onnx.inference:MOST_FOLDED",
    "Model | More of those for each stored element": "model.onnx.inference:FOLDS_OF_A_WEIGHT",
    "Project | File": "project.file:LARGEST_PROJECT",
    "Bundle | Manifest": "compiler.bundle.manifest:LARGEST_MANIFEST",
    "Bundle | Unpacked size over file size": "base.archive:LARGEST_EXPANSION",
    "Data | Files and folders in a folder": "data.kinds:MOST_FILES",
    "Data | Pixels of a picture": "data.readers.images:MOST_PIXELS",
    "Data | Table": "data.readers.delimited:LARGEST_TABLE",
    "Data | Columns of a table": "data.readers.delimited:WIDEST_TABLE",
    "Data | Array in an `.npz`": "data.readers.tensors:LARGEST_MEMBER",
    "Data | Labels in an array": "data.readers.tensors:LARGEST_LABELS",
    "Data | File of classes": "data.readers.classes:LARGEST_LIST",
    "Data | Classes of a segmenter": "tasks.segmentation:MOST_CLASSES",
    "Data | File of labelled boxes": "data.readers.boxes:LARGEST_ANNOTATIONS",
    "Data | FFT size": "data.features.steps:LONGEST_FFT",
    "Data | Mel bands": "data.features.steps:MOST_BANDS",
    "Data | Steps of features": "data.features.notation:MOST_STEPS",
    "Data | Taps of a filter": "data.features.steps:MOST_TAPS",
    "Data | Samples in a window": "data.features.plan:LONGEST_WINDOW",
    "Data | Smoothed inferences": "project.signal_options:MOST_SMOOTHED",
    "Recording | Columns": "live.recording:MOST_COLUMNS",
    "Vendor's results | File": "targets.vendor.readback:LARGEST_FILE",
    "Vendor's results | Files and folders in a folder": "targets.vendor.readback:MOST_ENTRIES",
    "Vendor's configuration | File": "targets.tidl.handoff.existing:LARGEST_CONFIGURATION",
    "Vendor's configuration | Prototxt": "targets.tidl.detection.prototxt:LARGEST_PROTOTXT",
    "Board | Workbench frame": "live.protocols.frames:LONGEST_FRAME",
    "Board | Bytes in a DAP frame": "live.protocols.dap_frames:LONGEST_WHOLE_PAYLOAD",
    "Board | Bytes in a line of text": "live.protocols.decoder:LONGEST_LINE",
    "Board | Channels": "live.protocols.decoder:MOST_CHANNELS",
    "Board | Bytes in a described frame": "project.frames:LONGEST_FRAME",
    "Board | Fields of a described frame": "project.frames:MOST_FIELDS",
    "Board | Characters of a pasted struct": "live.protocols.binary.c_struct:LONGEST_SOURCE",
    "Board | Derived channels": "project.monitor:MOST_DERIVED",
    "Board | Characters in a name": "live.protocols.decoder:LONGEST_NAME",
    "Cache | All entries": "compiler.cache:LARGEST_CACHE",
}


def test_the_table_has_the_numbers_of_the_code():
    rows = re.findall(r"^\| (.+?) \| ([0-9,]+)( .iB)? \|", PAGE.read_text("utf-8"), re.MULTILINE)
    stated = {what: int(number.replace(",", "")) * UNITS[unit] for what, number, unit in rows}
    assert stated == {what: resolve_name(f"npu_workbench.{at}") for what, at in CONSTANTS.items()}
