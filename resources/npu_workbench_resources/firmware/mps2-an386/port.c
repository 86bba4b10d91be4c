/* The Cortex-M4 that QEMU emulates. The wire is its first UART, and the signal is stored. */
#include "port.h"

#include "board.h"
#include "stimulus.h"

port_facts port_start(void)
{
    board_listen();
    return (port_facts){"Cortex-M4 in QEMU", WB_CLOCK_QEMU, BOARD_HERTZ, BOARD_HERTZ / 4, 0};
}

uint32_t port_ticks(void)
{
    return board_ticks();
}

void port_put(uint_least8_t byte)
{
    board_put(byte);
}

int port_get(void)
{
    return board_get();
}

void port_idle(uint32_t ticks)
{
    board_sleep(ticks);
}

void port_sample(float *inputs)
{
    stimulus_next(inputs);
}

void port_output(const float *outputs)
{
    (void)outputs;
}
