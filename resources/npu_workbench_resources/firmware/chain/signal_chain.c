/* Sample, normalise, infer, dequantize, output and stream, at a fixed rate and with each stage
 * timed. The host can stop this, and have its own inputs run instead. */
#include "network.h"
#include "port.h"

enum { SAMPLE, NORMALISE, INFER, DEQUANTIZE, OUTPUT, STREAM, STAGES };

static const char *const stage_names[STAGES] = {
    "sample", "normalise", "infer", "dequantize", "output", "stream",
};

static float values[NETWORK_INPUTS + NETWORK_OUTPUTS], requested[NETWORK_INPUTS];
static float *const inputs = values, *const outputs = values + NETWORK_INPUTS;

static wb_description description;
static wb_sender sender;
static wb_receiver receiver;
static int is_streaming = 1, has_state;

/* Ticks since the start, without the wrap. */
static uint64_t now(void)
{
    static uint64_t total;
    total += (uint32_t)(port_ticks() - (uint32_t)total);
    return total;
}

/* Ticks since the last call. */
static uint32_t lap(void)
{
    static uint32_t last;
    const uint32_t before = last;
    last = port_ticks();
    return last - before;
}

static void run_network(const float *from, uint32_t *ticks)
{
    network_normalise(from);
    ticks[NORMALISE] = lap();
    network_infer();
    ticks[INFER] = lap();
    network_dequantize(outputs);
    ticks[DEQUANTIZE] = lap();
}

static void step(void)
{
    static uint32_t ticks[STAGES];
    lap();
    port_sample(inputs);
    network_carry_state(inputs, has_state ? outputs : 0);
    has_state = 1;
    ticks[SAMPLE] = lap();
    run_network(inputs, ticks);
    port_output(outputs);
    ticks[OUTPUT] = lap();
    wb_send_sample(&sender, values, ticks);
    ticks[STREAM] = lap(); /* goes out with the next sample */
}

static void serve(wb_request request)
{
    if (request == WB_RUN) {
        uint32_t ticks[STAGES] = {0};
        is_streaming = has_state = 0;
        lap();
        run_network(requested, ticks);
        wb_send_result(&sender, receiver.number, outputs, ticks);
    } else if (request != WB_NOTHING) {
        is_streaming = request == WB_HELLO_AND_STREAM;
        wb_send_description(&sender);
    }
}

int main(void)
{
    const port_facts port = port_start();
    description = (wb_description){
        .device = port.device,
        .model_hash = NETWORK_HASH,
        .clock = port.clock,
        .ticks_per_second = port.ticks_per_second,
        .rate = NETWORK_RATE,
        .signals = network_signals,
        .signal_count = NETWORK_SIGNALS,
        .stages = stage_names,
        .stage_count = STAGES,
    };
    sender.put = port_put;
    sender.description = &description;
    receiver.inputs = requested;
    receiver.input_count = NETWORK_INPUTS;

    const uint64_t period = (uint64_t)((float)port.ticks_per_second / NETWORK_RATE + 0.5f);
    const uint32_t longest_nap = port.ticks_per_second / 10;
    uint64_t due = now(), description_due = 0;
    for (;;) {
        for (int byte = port_get(); byte >= 0; byte = port_get()) {
            serve(wb_receive(&receiver, (uint_least8_t)byte));
        }
        const uint64_t time = now();
        if (!is_streaming || time < due) {
            const int is_due_soon = is_streaming && due - time < longest_nap;
            port_idle(is_due_soon ? (uint32_t)(due - time) : longest_nap);
            continue;
        }
        if (time - due > period + port.slack_ticks) {
            due = time;
        }
        sender.time = due;
        if (due >= description_due) {
            wb_send_description(&sender);
            description_due = due + port.ticks_per_second;
        }
        step();
        due += period;
    }
}
