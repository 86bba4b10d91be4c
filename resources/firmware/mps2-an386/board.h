/* Arm's MPS2 board with the AN386 image (a Cortex-M4), as QEMU emulates it.
 * Standard output goes to the first UART. When main returns, the board prints "exit" and the
 * status, then asks for a reset, which ends a QEMU that was started with -no-reboot. */
#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

/* Ticks of the 25 MHz clock since reset. With -icount shift=0, one is 40 instructions. */
uint32_t board_ticks(void);

#endif
