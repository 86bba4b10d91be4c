"""The vendor folder: the model as Vela compiled it, also as C, and how to run it."""

from collections.abc import Iterator
from importlib.metadata import version

from npu_workbench.plugin import (
    C_MODULE,
    HandOff,
    Handover,
    InputError,
    as_int8_tflite,
    decode_tflite,
    runs_in_litert,
)
from npu_workbench.targets.ethosu.costs import memory_text
from npu_workbench.targets.ethosu.settings import Accelerator
from npu_workbench.targets.ethosu.vela import COMPILED, MODEL, compile_for, require_vela

_NPU_OPERATOR = "ethos-u"
_ARENA, _CACHE = 2, 3
"""Its inputs, after the command stream and the weights."""
_BYTES_IN_A_LINE = 24
_RESOLVER_NAMES = {
    _NPU_OPERATOR: "EthosU",
    "BATCH_MATMUL": "BatchMatMul",
    "PADV2": "PadV2",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "UnidirectionalSequenceLSTM",
}
"""The others are their operators' names in camel case."""

_HEADER = """\
/* {compiled} for the {title}. See README.md. */
#ifndef {macro}_VELA_H
#define {macro}_VELA_H

#include <stdint.h>

#define {macro}_VELA_MODEL_SIZE {size}u
/* The model's tensors. The runtime needs a few kilobytes more for its own records. */
#define {macro}_VELA_ARENA_SIZE {arena}u
/* The NPU's own SRAM, in the Dedicated_Sram modes. */
#define {macro}_VELA_CACHE_SIZE {cache}u

#ifdef __cplusplus
extern "C" {{
#endif

extern const uint8_t {module}_vela_model[{macro}_VELA_MODEL_SIZE];

#ifdef __cplusplus
}}
#endif

#endif
"""
_SOURCE = """\
#include "{module}_vela.h"

/* The NPU reads its commands and weights in place, 16 bytes at a time. */
_Alignas(16) const uint8_t {module}_vela_model[{macro}_VELA_MODEL_SIZE] = {{
{numbers}
}};
"""
_README = """\
# Compiled for the {title}

| File | Content |
|---|---|
| `{model}` | The quantized model. It runs in LiteRT, and on any microcontroller's CPU |
| `{compiled}` | The model to deploy. It runs only on this NPU, with this number of MACs |
| `{module}_vela.c`, `{module}_vela.h` | The same as a C11 array, with the arena's size |
| `summary.csv` | Vela's totals |

Vela {version} plans {memory},
and estimates {cycles:,} cycles on the NPU. To repeat that:

    vela {model} {arguments}

## Inputs and outputs

Where a port has a scale, real = (integer - zero point) * scale.

{ports}

## On the board

These lines follow the documentation of LiteRT for Microcontrollers, and have not been run on a
board. Build the runtime with `CO_PROCESSOR=ethos_u`, and start Arm's driver with `ethosu_init`
first{cache_advice}. Link the model and the arena into memory that the NPU can reach.

```cpp
#include "{module}_vela.h"
#include "tensorflow/lite/micro/micro_interpreter.h"
#include "tensorflow/lite/micro/micro_mutable_op_resolver.h"

// interpreter.arena_used_bytes() tells how much of the addition is needed.
alignas(16) static uint8_t arena[{macro}_VELA_ARENA_SIZE + {spare}];

tflite::MicroMutableOpResolver<{kinds}> resolver;
{registrations}
tflite::MicroInterpreter interpreter(
    tflite::GetModel({module}_vela_model), resolver, arena, sizeof arena);
interpreter.AllocateTensors();

// For each sample: fill interpreter.input(0)->data, and then
interpreter.Invoke();
// read interpreter.output(0)->data.
```
"""


def hand_off(accelerator: Accelerator, handover: Handover) -> HandOff:
    require_vela()
    model, settings = as_int8_tflite(handover).whole, handover.settings
    compilation = compile_for(accelerator, model, settings)
    if not compilation.uses_npu:
        raise InputError("Vela leaves every operator to the CPU, so nothing runs on the NPU.")
    compiled = decode_tflite(compilation.compiled, COMPILED)
    call = next(operator for operator in compiled.operators if operator.kind == _NPU_OPERATOR)
    arena, cache = (compiled.tensors[call.inputs[at]].shape[0] for at in (_ARENA, _CACHE))
    has_cache = compilation.summary["memory_mode"].startswith("Dedicated")
    module, kinds = C_MODULE.of(settings), dict.fromkeys(op.kind for op in compiled.operators)
    facts = {
        "title": accelerator.title,
        "model": MODEL,
        "compiled": COMPILED,
        "module": module,
        "macro": module.upper(),
        "size": len(compilation.compiled),
        "arena": arena,
        "cache": cache if has_cache else 0,
        "cache_advice": f", with {module.upper()}_VELA_CACHE_SIZE bytes of fast memory" * has_cache,
        "spare": 4096 + 512 * len(compiled.operators),
        "numbers": "\n".join(_c_lines(compilation.compiled)),
        "version": version("ethos-u-vela"),
        "memory": memory_text(compilation),
        "cycles": int(compilation.summary["cycles_total"]),
        "arguments": " ".join(accelerator.arguments(settings)),
        "ports": "\n".join(f"    {line}" for line in model.port_lines()),
        "kinds": len(kinds),
        "registrations": "\n".join(f"resolver.Add{_resolver_name(kind)}();" for kind in kinds),
    }
    texts = {"README.md": _README, f"{module}_vela.h": _HEADER, f"{module}_vela.c": _SOURCE}
    files = {
        MODEL: compilation.source,
        COMPILED: compilation.compiled,
        "summary.csv": compilation.summary_csv.encode(),
        **{name: text.format_map(facts).encode() for name, text in texts.items()},
    }
    return HandOff(files, (), runs_in_litert(model, handover), build=None)


def _c_lines(content: bytes) -> Iterator[str]:
    for start in range(0, len(content), _BYTES_IN_A_LINE):
        yield f"    {','.join(map(str, content[start : start + _BYTES_IN_A_LINE]))},"


def _resolver_name(kind: str) -> str:
    return _RESOLVER_NAMES.get(kind) or "".join(filter(str.isalnum, kind.title()))
