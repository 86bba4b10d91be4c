/* Arm's MPS2 board with the AN386 image (a Cortex-M4), as QEMU emulates it.
 * Standard output goes to the first UART. When main returns, the board prints "exit" and the
 * status, then asks for a reset, which ends a QEMU that was started with -no-reboot. */
#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

#define BOARD_HERTZ 25000000

/* Ticks of the 25 MHz clock since reset. With -icount shift=0, one is 40 instructions. */
uint32_t board_ticks(void);

void board_put(uint8_t byte);

/* Turns the receiver on. The two functions below need that. */
void board_listen(void);

/* The next byte from the UART, or -1. */
int board_get(void);

/* Stops the core for up to this many ticks, or until a byte arrives. */
void board_sleep(uint32_t ticks);

#endif
