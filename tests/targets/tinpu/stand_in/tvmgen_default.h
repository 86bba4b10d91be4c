/* As TI's compiler writes it for the NPU, with members that no port can know by name. */
#pragma once
#include <stdint.h>

#define TVMGEN_DEFAULT_TI_NPU

struct tvmgen_default_inputs {
    void *onnx__Add_0;
};

struct tvmgen_default_outputs {
    void *output;
};

extern volatile int32_t tvmgen_default_finished;
int32_t tvmgen_default_run(struct tvmgen_default_inputs *, struct tvmgen_default_outputs *);
