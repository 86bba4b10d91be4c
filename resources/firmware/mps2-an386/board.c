/* Start-up code, clock and console of the emulated board. */
#include "board.h"

#include <stdio.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define UART_DATA REGISTER(0x40004000)
#define UART_STATE REGISTER(0x40004004)
#define UART_CONTROL REGISTER(0x40004008)
#define UART_DIVIDER REGISTER(0x40004010)
#define TIMER_CONTROL REGISTER(0x40000000)
#define TIMER_VALUE REGISTER(0x40000004)
#define TIMER_RELOAD REGISTER(0x40000008)
#define RESET_CONTROL REGISTER(0xE000ED0C)
#define COPROCESSOR_ACCESS REGISTER(0xE000ED88)

#define UART_IS_FULL 1u
#define UART_SENDS 1u
#define TIMER_RUNS 1u
#define REQUEST_RESET 0x05FA0004u
#define FPU_FULL_ACCESS (0xFu << 20)
#define FAULT_STATUS 255

extern uint32_t data_image[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];

int main(void);

uint32_t board_ticks(void)
{
    return UINT32_MAX - TIMER_VALUE;
}

/* The C library writes through this. */
int _write(int file, const char *text, int length)
{
    (void)file;
    for (int i = 0; i < length; ++i) {
        while (UART_STATE & UART_IS_FULL) {
        }
        UART_DATA = (uint8_t)text[i];
    }
    return length;
}

static void finish(int status)
{
    printf("exit %d\n", status);
    fflush(stdout);
    RESET_CONTROL = REQUEST_RESET;
    for (;;) {
    }
}

static void fault(void)
{
    finish(FAULT_STATUS);
}

void board_reset(void)
{
    COPROCESSOR_ACCESS |= FPU_FULL_ACCESS;
    __asm__ volatile("dsb\n\tisb" ::: "memory");
    for (uint32_t *to = data_start, *from = data_image; to != data_end;) {
        *to++ = *from++;
    }
    for (uint32_t *to = bss_start; to != bss_end;) {
        *to++ = 0;
    }
    UART_DIVIDER = 25000000 / 115200;
    UART_CONTROL = UART_SENDS;
    TIMER_RELOAD = TIMER_VALUE = UINT32_MAX;
    TIMER_CONTROL = TIMER_RUNS;
    finish(main());
}

/* The other faults are disabled after reset, and arrive as a hard fault. */
__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*reset)(void), (*non_maskable_interrupt)(void), (*hard_fault)(void);
} vectors = {stack_top, board_reset, fault, fault};
