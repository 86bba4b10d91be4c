"""A stand-in for the onnxruntime of edgeai-tidl-tools and of TI's image. As sitecustomize, it adds
TIDL's providers to the real one.

It refuses what the source of TI's importer refuses, and also the unknown keys that TI ignores. It
computes on the CPU. STAND_IN in the environment, as JSON, makes it a board or makes it go wrong.
"""

import json
import os
import platform
from pathlib import Path

import onnxruntime

ACT = json.loads(os.environ.get("STAND_IN", "{}"))
FLAG = {"0", "1"}
ADVANCED = {
    **dict.fromkeys(
        ("calibration_frames", "calibration_iterations", "max_num_subgraph_nodes"), int
    ),
    **dict.fromkeys(("activation_clipping", "weight_clipping", "bias_calibration"), FLAG),
    **dict.fromkeys(("channel_wise_quantization", "bias_clipping", "prequantized_model"), FLAG),
    **dict.fromkeys(("batch_mode", "packetize_mode", "pre_batchnorm_fold"), FLAG),
    **dict.fromkeys(("high_resolution_optimization", "optimize_batchnorm_higherdims"), FLAG),
    **dict.fromkeys(("enable_rt_multi_subgraph_support", "enable_custom_layers"), FLAG),
    **dict.fromkeys(("enable_shape_folding", "graph_optimization_level"), FLAG),
    **dict.fromkeys(("network_name", "c7x_firmware_version", "log_file_name"), str),
    **dict.fromkeys(("temp_buffer_dir", "nc_temp_info_dir", "quant_params_proto_path"), str),
    **dict.fromkeys(("output_feature_16bit_names_list", "params_16bit_names_list"), str),
    **{f"{each}_layers_names_list": str for each in ("single_core", "custom")},
    **{f"m_{each}_split_layers_names_list": str for each in ("spatial", "channel")},
    "partial_init_during_compile": FLAG,
    "quantization_scale_type": {"0", "1", "3", "4"},
    "enable_tfr_optimization": {"0", "1", "2"},
    "add_data_convert_ops": {"0", "1", "2", "3"},
    "inference_mode": {"0", "1", "2"},
    "num_cores": {"1", "2"},
    "net_inelement_type": lambda text: [int(each) for each in text.split(",")],
    "mixed_precision_factor": float,
}
DETECTION = {
    **dict.fromkeys(("meta_arch_type", "nms_type", "top_k", "keep_top_k"), int),
    **dict.fromkeys(("confidence_threshold", "nms_threshold"), float),
    "meta_layers_names_list": lambda text: Path(text).read_bytes(),
}
OPTIONS = {
    **dict.fromkeys(("tidl_tools_path", "artifacts_folder"), os.listdir),
    **dict.fromkeys(("deny_list", "deny_list:layer_type", "deny_list:layer_name"), str),
    **dict.fromkeys(("debug_level", "ti_internal_nc_flag"), int),
    "allow_list:layer_name": str,
    "model_type": {"OD"},
    "tensor_bits": {"8", "16", "32"},
    "accuracy_level": {"0", "1", "2", "9"},
    "max_num_subgraphs": set(map(str, range(17))),
    **{f"advanced_options:{key}": rule for key, rule in ADVANCED.items()},
    **{f"object_detection:{key}": rule for key, rule in DETECTION.items()},
}
COUNTERS = {
    "ts:run_start": 1_000_000,
    "ts:run_end": 6_000_000,
    "ts:subgraph_0_copy_in_start": 1_000_000,
    "ts:subgraph_0_copy_in_end": 1_200_000,
    "ts:subgraph_0_proc_start": 1_200_000,
    "ts:subgraph_0_proc_end": 5_200_000,
    "ts:subgraph_0_copy_out_start": 5_200_000,
    "ts:subgraph_0_copy_out_end": 5_300_000,
    "ddr:read_start": 2**32 - 1_000_000,
    "ddr:read_end": 2_000_000,
    "ddr:write_start": 0,
    "ddr:write_end": 500_000,
}
RealSession = onnxruntime.InferenceSession


def check_options(options):
    assert not ACT.get("board")
    assert not list(Path(options["artifacts_folder"]).iterdir())
    for key, text in options.items():
        rule = OPTIONS[key]
        assert text in rule if isinstance(rule, set) else rule(text) is not None, key
    is_denying = any(key.startswith("deny_list") for key in options)
    assert not (is_denying and "allow_list:layer_name" in options)


class Session(RealSession):
    def __init__(self, path, sess_options=None, providers=None, provider_options=None):
        super().__init__(path, sess_options, providers=["CPUExecutionProvider"])
        if providers is None:
            return
        self.tidl, self.path, self.frames = providers[0], path, []
        assert providers[1:] == ["CPUExecutionProvider"]
        # onnxruntime hands every value on as text, so True is not 1.
        self.options = {key: str(value) for key, value in provider_options[0].items()}
        self.folder = Path(self.options["artifacts_folder"])
        level = (sess_options or onnxruntime.SessionOptions()).graph_optimization_level
        self.optimizes = level != onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        if not ACT.get("board"):
            libraries = os.environ["LD_LIBRARY_PATH"].split(os.pathsep)
            assert self.options["tidl_tools_path"] in libraries
        if self.tidl == "TIDLCompilationProvider":
            check_options(self.options)
        else:
            built = json.loads((self.folder / "subgraph_0_tidl_net.bin").read_bytes())
            assert (built["optimizes"], built["model"]) == (self.optimizes, Path(path).name)

    def run(self, names, feed):
        outputs = super().run(names, feed)
        if self.tidl == "TIDLExecutionProvider":
            return [ACT.get("gain", 1) * values[None, None] for values in outputs]
        self.frames.append({name: values.tolist() for name, values in feed.items()})
        wanted = int(self.options.get("advanced_options:calibration_frames", 20))
        assert len(self.frames) <= wanted
        if len(self.frames) == wanted and not ACT.get("writes_nothing"):
            self.write()
        return outputs

    def write(self):
        from tests.support.vendor_results import write_artifacts

        denied = filter(None, self.options.get("deny_list:layer_name", "").split(","))
        refused = dict.fromkeys(denied, "Explicitly denied via deny list")
        print(write_artifacts(self.path, self.folder, refused, self.optimizes), ACT.get("says", ""))
        seen = {"options": self.options, "frames": self.frames, "soc": os.environ["SOC"]}
        seen |= {"optimizes": self.optimizes, "model": Path(self.path).name}
        (self.folder / "subgraph_0_tidl_net.bin").write_text(json.dumps(seen))

    def get_TI_benchmark_data(self):
        return COUNTERS


if __name__ == "sitecustomize":
    onnxruntime.InferenceSession = Session
    onnxruntime.get_available_providers = lambda: [
        "TIDLExecutionProvider",
        *["TIDLCompilationProvider"] * (not ACT.get("board")),
        "CPUExecutionProvider",
    ]
    platform.machine = lambda: "aarch64" if ACT.get("board") else "x86_64"
