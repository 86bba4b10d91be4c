/* Sample or compute features, normalise, infer, dequantize, output and stream, with each stage
 * timed. The host can stop this, and have its own inputs or raw samples run instead. */
#include "network.h"
#include "port.h"

#define PUSHED_VALUES (NETWORK_MOST_PUSHED * NETWORK_CHANNELS)

enum { SAMPLE, NORMALISE, INFER, DEQUANTIZE, OUTPUT, STREAM, STAGES };

static const char *const stage_names[STAGES] = {
    NETWORK_FIRST_STAGE, "normalise", "infer", "dequantize", "output", "stream",
};

static float values[NETWORK_INPUTS + NETWORK_OUTPUTS + NETWORK_DECISIONS];
static float *const inputs = values, *const outputs = values + NETWORK_INPUTS;
static float requested[NETWORK_INPUTS > PUSHED_VALUES ? NETWORK_INPUTS : PUSHED_VALUES];
static uint32_t ticks[STAGES];

static wb_description description;
static wb_sender sender;
static wb_receiver receiver;
static volatile int is_streaming = 1, has_new_samples;
static int has_state;

void chain_push(const float *step)
{
    if (is_streaming) {
        network_push(step);
        has_new_samples = 1;
    }
}

void chain_skip(void)
{
    if (is_streaming) {
        network_skip();
    }
}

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

static void restart(void)
{
    network_restart();
    has_state = 0;
    for (int stage = 0; stage < STAGES; ++stage) {
        ticks[stage] = 0;
    }
}

static void run_network(const float *from)
{
    lap();
    network_normalise(from);
    ticks[NORMALISE] = lap();
    network_infer();
    ticks[INFER] = lap();
    network_dequantize(outputs);
    ticks[DEQUANTIZE] = lap();
}

static void run_in_sequence(void)
{
    network_carry_state(inputs, has_state && !network_is_first_input() ? outputs : 0);
    has_state = 1;
    run_network(inputs);
    network_decide(outputs);
}

/* Frames are computed as their samples arrive, so their time adds up over a window. */
static int has_whole_window(void)
{
    lap();
    const int is_whole = network_next_input(inputs);
    ticks[SAMPLE] += lap();
    return is_whole;
}

static void step(uint64_t time)
{
    static uint64_t description_due;
    static uint32_t overruns;
    run_in_sequence();
    port_output(outputs);
    ticks[OUTPUT] = lap();
    sender.time = time;
    if (time >= description_due) {
        wb_send_description(&sender);
        description_due = time + description.ticks_per_second;
        if (overruns != network_overruns()) {
            overruns = network_overruns();
            wb_send_text(&sender, "Samples were lost: the chain or the line is too slow for them.");
        }
    }
    wb_send_sample(&sender, values, ticks);
    ticks[STREAM] = lap(); /* goes out with the next sample */
    ticks[SAMPLE] = 0;
}

/* A request that comes again has lost its answer, and only gets that once more. */
static void serve_push(int is_afresh)
{
    static uint32_t served;
    static int is_whole;
    if (receiver.number != served) {
        served = receiver.number;
        if (is_afresh) {
            restart();
        } else if (is_whole) {
            ticks[SAMPLE] = 0;
        }
        is_whole = 0;
        for (uint32_t at = 0; at < receiver.pushed && !is_whole; at += NETWORK_CHANNELS) {
            network_push(requested + at);
            is_whole = has_whole_window();
        }
        if (is_whole) {
            run_in_sequence();
        }
    }
    wb_send_window(&sender, served, is_whole ? values : 0, ticks);
}

static void serve(wb_request request)
{
    const int streams = request == WB_HELLO_AND_STREAM;
    if (streams != is_streaming) {
        is_streaming = 0;
        restart();
        is_streaming = streams;
    }
    if (request == WB_RUN) {
        ticks[SAMPLE] = 0;
        run_network(requested);
        wb_send_result(&sender, receiver.number, outputs, ticks);
    } else if (request == WB_PUSH || request == WB_PUSH_AFRESH) {
        serve_push(request == WB_PUSH_AFRESH);
    } else {
        wb_send_description(&sender);
    }
}

/* For a port whose interrupt sets the pace. */
static void follow_samples(void)
{
    if (has_new_samples) {
        has_new_samples = 0;
        if (has_whole_window()) {
            has_new_samples = 1; /* another window may be waiting */
            step(now());
        }
    }
}

static void keep_pace(const port_facts *port)
{
    static uint64_t due;
    const uint64_t period = (uint64_t)((float)port->ticks_per_second / NETWORK_RATE + 0.5f);
    const uint32_t longest_nap = port->ticks_per_second / 10;
    const uint64_t time = now();
    if (time < due) {
        port_idle(due - time < longest_nap ? (uint32_t)(due - time) : longest_nap);
        return;
    }
    if (due == 0 || time - due > period + port->slack_ticks) {
        due = time;
    }
    lap();
    port_sample(inputs);
    ticks[SAMPLE] = lap();
    step(due);
    due += period;
}

int main(void)
{
    const port_facts port = port_start();
    description = (wb_description){
        .device = port.device,
        .model_hash = NETWORK_HASH,
        .clock = port.clock,
        .ticks_per_second = port.ticks_per_second,
        .rate = port.sample_rate > 0 ? port.sample_rate / NETWORK_HOP : NETWORK_RATE,
        .signals = network_signals,
        .signal_count = NETWORK_SIGNALS,
        .stages = stage_names,
        .stage_count = STAGES,
        .raw_channels = NETWORK_CHANNELS,
        .most_pushed = NETWORK_MOST_PUSHED,
    };
    sender.put = port_put;
    sender.description = &description;
    receiver.inputs = requested;
    receiver.input_count = NETWORK_INPUTS;
    receiver.push_count = PUSHED_VALUES;

    for (;;) {
        for (int byte = port_get(); byte >= 0; byte = port_get()) {
            const wb_request request = wb_receive(&receiver, (uint_least8_t)byte);
            if (request != WB_NOTHING) {
                serve(request);
            }
        }
        now(); /* so that it sees every wrap of the ticks */
        if (!is_streaming) {
            port_idle(port.ticks_per_second / 10);
        } else if (port.sample_rate > 0) {
            follow_samples();
        } else {
            keep_pace(&port);
        }
    }
}
