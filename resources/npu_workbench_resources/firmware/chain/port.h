/* All that the signal chain needs from a board. */
#ifndef PORT_H
#define PORT_H

#include "workbench_link.h"

typedef struct {
    const char *device;
    wb_clock clock;
    uint32_t ticks_per_second;
    /* How late a sample may be taken and still count as on time. 0 for a real signal; a stored
     * one can catch up after the operating system has held the program back. */
    uint32_t slack_ticks;
    /* Of a port whose interrupt calls chain_push, in hertz. The chain then runs whenever a window
     * is whole. With 0, it calls port_sample at NETWORK_RATE. */
    float sample_rate;
} port_facts;

/* Starts the clock, the UART and the converters. */
port_facts port_start(void);

/* Counts up, and wraps at 2^32. No stage may take longer than one wrap. */
uint32_t port_ticks(void);

/* Sends one byte, and waits for room if it must. */
void port_put(uint_least8_t byte);

/* The next byte from the host, or -1 if there is none. */
int port_get(void);

/* May sleep for about this long, or until a byte arrives. It may also return at once. */
void port_idle(uint32_t ticks);

/* Fills NETWORK_INPUTS values, in the units of the ONNX model. */
void port_sample(float *inputs);

/* Acts on NETWORK_OUTPUTS values. A decision, if the model has one, follows them. */
void port_output(const float *outputs);

/* What the chain offers to an interrupt: it takes one time step of NETWORK_CHANNELS raw values, or
 * word that one was missed. */
void chain_push(const float *step);
void chain_skip(void);

#endif
