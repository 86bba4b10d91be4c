/* A board's end of NPU Workbench's serial protocol. C99, with no heap and no C library.
 * A "byte" here is 8 bits on the wire. It is held in a uint_least8_t, which has 16 on the C28x. */
#ifndef WORKBENCH_LINK_H
#define WORKBENCH_LINK_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum { WB_OTHER, WB_INPUT, WB_OUTPUT, WB_SCORE, WB_PROBE } wb_role;

/* What the ticks are counted on. Only a board's are shown as measurements. */
typedef enum { WB_CLOCK_BOARD, WB_CLOCK_HOST, WB_CLOCK_QEMU } wb_clock;

typedef struct {
    const char *name, *unit; /* UTF-8 */
    wb_role role;
    uint32_t size; /* values in each sample */
} wb_signal;

typedef struct {
    const char *device, *model_hash;
    wb_clock clock;
    uint32_t ticks_per_second;
    float rate; /* samples a second, or 0 if there is no fixed rate */
    const wb_signal *signals;
    uint_least8_t signal_count;
    const char *const *stages;
    uint_least8_t stage_count;
    uint32_t raw_channels, most_pushed; /* time steps in one WB_PUSH, or 0 if it takes none */
} wb_description;

/* Set `put` and `description`, and start with everything else at zero. */
typedef struct {
    void (*put)(uint_least8_t byte);
    const wb_description *description;
    uint64_t time; /* in ticks, for the next message. Going back tells the host of a reset. */
    uint32_t sequence, crc;
    uint_least8_t block[254], block_length;
} wb_sender;

/* Send this at the start, when the host says hello, and about once a second. */
void wb_send_description(wb_sender *sender);

/* The values of all signals, in the order of the description, and the ticks of each stage. */
void wb_send_sample(wb_sender *sender, const float *values, const uint32_t *stage_ticks);

/* The answer to WB_RUN: the values of the outputs and scores alone. */
void wb_send_result(
    wb_sender *sender, uint32_t number, const float *outputs, const uint32_t *stage_ticks);

/* The answer to WB_PUSH: as a sample if that completed a window, and otherwise without values. */
void wb_send_window(
    wb_sender *sender, uint32_t number, const float *values, const uint32_t *stage_ticks);

/* A line for the console. */
void wb_send_text(wb_sender *sender, const char *text);

typedef enum {
    WB_NOTHING,
    WB_HELLO_AND_STREAM,
    WB_HELLO_AND_WAIT,
    /* For these, `inputs` and `number` hold the request until the next byte is received. */
    WB_RUN,
    WB_PUSH, /* `pushed` raw values */
    WB_PUSH_AFRESH /* the same, at the start of a signal */
} wb_request;

/* Set `inputs` and `input_count`, and start with everything else at zero. To take raw samples, set
 * `push_count` too. `inputs` must have room for the larger of the two. */
typedef struct {
    float *inputs;
    uint32_t input_count, push_count;
    uint32_t pushed, number, length, word, crc;
    uint_least8_t kind, block_left, owes_zero;
} wb_receiver;

/* Give it every byte from the host. A damaged request is never returned. */
wb_request wb_receive(wb_receiver *receiver, uint_least8_t byte);

#ifdef __cplusplus
}
#endif

#endif
