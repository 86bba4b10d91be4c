import re
from pathlib import Path
from pkgutil import resolve_name

PAGE = Path(__file__).parents[2] / "docs" / "limits.md"
UNITS = {"": 1, " MiB": 2**20, " GiB": 2**30}
CONSTANTS = {
    "Model | File": "model.file:LARGEST_MODEL",
    "Model | External weights": "model.file:LARGEST_WEIGHTS",
    "Model | Nodes": "model.survey:MOST_NODES",
    "Model | Nesting": "model.survey:DEEPEST_NESTING",
    "Model | Elements of a tensor": "arrays:LARGEST_TENSOR",
    "Model | Axes of a tensor": "arrays:MOST_AXES",
    "Model | Elements of all folded constants": "model.inference:MOST_FOLDED",
    "Model | More of those for each stored element": "model.inference:FOLDS_OF_A_WEIGHT",
    "Project | File": "project.file:LARGEST_PROJECT",
    "Bundle | Manifest": "compiler.bundle:LARGEST_MANIFEST",
    "Bundle | Unpacked size over file size": "archive:LARGEST_EXPANSION",
    "Data | Files and folders in a folder": "data.kinds:MOST_FILES",
    "Data | Pixels of a picture": "data.images:MOST_PIXELS",
    "Data | Table": "data.delimited:LARGEST_TABLE",
    "Data | Columns of a table": "data.delimited:WIDEST_TABLE",
    "Data | Array in an `.npz`": "data.tensors:LARGEST_MEMBER",
    "Data | Labels in an array": "data.tensors:LARGEST_LABELS",
    "Data | File of classes": "data.classes:LARGEST_LIST",
    "Data | FFT size": "data.features:LONGEST_FFT",
    "Data | Mel bands": "data.features:MOST_BANDS",
    "Recording | Columns": "live.recording:MOST_COLUMNS",
    "Vendor's results | File": "targets.result_files:LARGEST_FILE",
    "Vendor's results | Files and folders in a folder": "targets.result_files:MOST_ENTRIES",
    "Board | Workbench frame": "live.protocols.frames:LONGEST_FRAME",
    "Board | Bytes in a DAP frame": "live.protocols.dap_frames:LONGEST_WHOLE_PAYLOAD",
    "Board | Bytes in a line of text": "live.protocols.decoder:LONGEST_LINE",
    "Board | Channels": "live.protocols.decoder:MOST_CHANNELS",
    "Board | Characters in a name": "live.protocols.decoder:LONGEST_NAME",
    "Cache | All entries": "compiler.cache:LARGEST_CACHE",
}


def test_the_table_has_the_numbers_of_the_code():
    rows = re.findall(r"^\| (.+?) \| ([0-9,]+)( .iB)? \|", PAGE.read_text("utf-8"), re.MULTILINE)
    stated = {what: int(number.replace(",", "")) * UNITS[unit] for what, number, unit in rows}
    assert stated == {what: resolve_name(f"npu_workbench.{at}") for what, at in CONSTANTS.items()}
