"""The decoder of each protocol, and which of them makes sense of some bytes."""

from npu_workbench.base.errors import unknown_name
from npu_workbench.live.protocols.binary.decoder import BinaryDecoder
from npu_workbench.live.protocols.dap import DapDecoder
from npu_workbench.live.protocols.decoder import Decoder
from npu_workbench.live.protocols.text import TextDecoder
from npu_workbench.live.protocols.workbench import WorkbenchDecoder
from npu_workbench.project.connections import PROTOCOLS, DapOptions, ProtocolName
from npu_workbench.project.frames import FrameLayout

_FEWEST_UNDERSTOOD = 2


def decoder_for(
    protocol: str, dap: DapOptions | None = None, frames: FrameLayout | None = None
) -> Decoder:
    match protocol:
        case "workbench":
            return WorkbenchDecoder()
        case "text":
            return TextDecoder()
        case "binary":
            return BinaryDecoder(frames or FrameLayout())
        case "dap":
            return DapDecoder(dap)
    raise unknown_name("protocol", protocol, PROTOCOLS)


def protocol_of(data: bytes, frames: FrameLayout | None = None) -> ProtocolName | None:
    """Of bytes that may begin and end in the middle of a frame."""
    protocols: tuple[ProtocolName, ...] = ("workbench", "text", "dap", "binary")
    for protocol in protocols:
        decoder = decoder_for(protocol, frames=frames)
        decoder.connect(0.0, may_be_midway=True)
        decoder.feed(data, 0.0)
        decoder.disconnect()
        # Any line or byte is understood by these two. The others first need a conversation.
        sense = decoder.samples if protocol in ("text", "binary") else decoder.understood
        if sense >= max(_FEWEST_UNDERSTOOD, 3 * decoder.damaged):
            return protocol
    return None
