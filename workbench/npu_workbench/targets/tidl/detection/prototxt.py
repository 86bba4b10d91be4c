"""The text that describes a detector to TIDL, in the messages of TI's tidl_meta_arch.proto."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, json_format, message_factory, text_format
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import EncodeError, Message

from npu_workbench.base.disk import read_text
from npu_workbench.base.errors import InputError

LARGEST_PROTOTXT = 2**20
"""Bytes."""
Fields = dict[str, Any]

_SIZE = "in_width!:int32 in_height!:int32"
_COMMON = "output*:string framework:string score_converter:Converter"
_INPUTS = "box_input*:string class_input*:string"
_MESSAGES = {
    "Top": "name:string caffe_ssd*:Ssd tidl_yolo*:Yolo tidl_retinanet*:RetinaNet",
    "Yolo": f"name!:string {_SIZE} yolo_param*:Level detection_output_param!:Output "
    "output*:string framework:string",
    "Level": "input!:string anchor_width*:float anchor_height*:float",
    "Ssd": f"name:string in_width:int32 in_height:int32 {_INPUTS} reg_input*:string "
    f"prior_box_param*:Priors head_param*:Level detection_output_param:Output {_COMMON} "
    "data_layout:Layout",
    "Priors": "min_size*:float max_size*:float aspect_ratio*:float flip:bool clip:bool "
    "variance*:float img_size:int32 img_h:int32 img_w:int32 step:float step_h:float step_w:float "
    "offset:float num_keypoint:int32",
    "RetinaNet": f"name:string {_SIZE} {_INPUTS} x_scale:float y_scale:float width_scale:float "
    "height_scale:float x_offset:float y_offset:float anchorbox_order:int32 anchor_param!:Anchors "
    f"detection_output_param!:Output {_COMMON}",
    "Anchors": "aspect_ratio*:float octave_base_scale!:float scales_per_octave!:float",
    "Output": "num_classes:int32 share_location:bool background_label_id:int32 nms_param:Nms "
    "code_type:Code variance_encoded_in_target:bool keep_top_k:int32 confidence_threshold:float "
    "num_keypoint:int32 keypoint_confidence:bool sub_code_type:int32 "
    "camera_intrinsic_params:Camera save_output_param:Saving visualize:bool "
    "visualize_threshold:float save_file:string",
    "Nms": "nms_threshold:float top_k:int32 top_k_all_class:int32 nms_type:Overlap eta:float",
    "Camera": "fx:float fy:float px:float py:float",
    "Saving": "output_directory:string output_name_prefix:string output_format:string "
    "label_map_file:string name_size_file:string num_test_image:int32",
}
"""Each field is NAME:TYPE. A * after the name repeats it, and a ! requires it."""
_ENUMS = {
    "Converter": "IDENTITY SIGMOID SOFTMAX",
    "Layout": "SEPARATED INTERLEAVED",
    "Overlap": "UPRIGHT_BOX_OVERLAP_NMS ROTATED_BOX_OVERLAP_NMS CIRCULAR_BOX_DIST_NMS",
    "Code": "CORNER CENTER_SIZE CORNER_SIZE CENTER_SIZE_EXP CENTER_SIZE_YXHW CODE_TYPE_YOLO_V5 "
    "CODE_TYPE_YOLO_X CODE_TYPE_3DOD CODE_TYPE_DIST2BBOX CODE_TYPE_CENTERNET CODE_TYPE_FAST_BEV "
    "CODE_TYPE_RTMDET CODE_TYPE_BEVFORMER",
}


def read_prototxt(path: Path) -> Fields:
    """The fields that the file gives. One that TI's schema lacks is an error, as it is for TI."""
    text = read_text(path, LARGEST_PROTOTXT, "a prototxt")
    try:
        message = text_format.Parse(text, _top()())
        message.SerializeToString()  # which names any required field that is missing
    except (text_format.ParseError, EncodeError) as error:
        raise InputError(f"{path.name} is no description that TIDL can read: {error}") from error
    return json_format.MessageToDict(message, preserving_proto_field_name=True)


def prototxt_of(fields: Mapping[str, Any]) -> str:
    return text_format.MessageToString(json_format.ParseDict(dict(fields), _top()()))


@cache
def _top() -> type[Message]:
    """Text names its fields, so their numbers need not be TI's."""
    kinds = descriptor_pb2.FieldDescriptorProto
    labels = {"*": kinds.LABEL_REPEATED, "!": kinds.LABEL_REQUIRED}
    file = descriptor_pb2.FileDescriptorProto(name="tidl")
    for name, words in _ENUMS.items():
        enum = file.enum_type.add(name=name)
        for number, word in enumerate(words.split()):
            enum.value.add(name=word, number=number)
    for name, entries in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, (key, kind) in enumerate((each.split(":") for each in entries.split()), 1):
            label = labels.get(key[-1], kinds.LABEL_OPTIONAL)
            field = message.field.add(name=key.rstrip("*!"), number=number, label=label)
            if kind in _MESSAGES | _ENUMS:
                field.type_name = kind
            else:
                field.type = kinds.Type.Value(f"TYPE_{kind.upper()}")
    (pool := DescriptorPool()).Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Top"))
