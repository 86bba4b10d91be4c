/* Start-up code, clock and console of the emulated board. */
#include "board.h"

#include <stdio.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define UART_DATA REGISTER(0x40004000)
#define UART_STATE REGISTER(0x40004004)
#define UART_CONTROL REGISTER(0x40004008)
#define UART_ACKNOWLEDGE REGISTER(0x4000400C)
#define UART_DIVIDER REGISTER(0x40004010)
#define TIMER_CONTROL REGISTER(0x40000000)
#define TIMER_VALUE REGISTER(0x40000004)
#define TIMER_RELOAD REGISTER(0x40000008)
#define ALARM_CONTROL REGISTER(0x40001000)
#define ALARM_VALUE REGISTER(0x40001004)
#define ALARM_RELOAD REGISTER(0x40001008)
#define ALARM_ACKNOWLEDGE REGISTER(0x4000100C)
#define INTERRUPT_ENABLE REGISTER(0xE000E100)
#define INTERRUPT_UNPEND REGISTER(0xE000E280)
#define RESET_CONTROL REGISTER(0xE000ED0C)
#define COPROCESSOR_ACCESS REGISTER(0xE000ED88)

#define UART_IS_FULL 1u
#define UART_HAS_BYTE 2u
#define UART_SENDS 1u
#define UART_RECEIVES 2u
#define UART_SIGNALS_BYTES 8u
#define TIMER_RUNS 1u
#define TIMER_SIGNALS 8u
#define WAKING_INTERRUPTS (1u << 0 | 1u << 9) /* the UART's receiver, and the second timer */
#define REQUEST_RESET 0x05FA0004u
#define FPU_FULL_ACCESS (0xFu << 20)
#define FAULT_STATUS 255

extern uint32_t data_image[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];

int main(void);

uint32_t board_ticks(void)
{
    return UINT32_MAX - TIMER_VALUE;
}

void board_put(uint8_t byte)
{
    while (UART_STATE & UART_IS_FULL) {
    }
    UART_DATA = byte;
}

/* A masked interrupt still wakes the core, so none needs a handler. */
void board_listen(void)
{
    __asm__ volatile("cpsid i");
    UART_CONTROL = UART_SENDS | UART_RECEIVES | UART_SIGNALS_BYTES;
    INTERRUPT_ENABLE = WAKING_INTERRUPTS;
    (void)UART_DATA; /* makes QEMU look for input again */
}

int board_get(void)
{
    return UART_STATE & UART_HAS_BYTE ? (int)(UART_DATA & 0xFF) : -1;
}

void board_sleep(uint32_t ticks)
{
    UART_ACKNOWLEDGE = UART_HAS_BYTE;
    ALARM_ACKNOWLEDGE = 1;
    INTERRUPT_UNPEND = WAKING_INTERRUPTS;
    ALARM_RELOAD = BOARD_HERTZ;
    ALARM_VALUE = ticks;
    ALARM_CONTROL = TIMER_RUNS | TIMER_SIGNALS;
    if (!(UART_STATE & UART_HAS_BYTE)) {
        __asm__ volatile("wfi");
    }
    ALARM_CONTROL = 0;
}

/* The C library writes through this. */
int _write(int file, const char *text, int length)
{
    (void)file;
    for (int i = 0; i < length; ++i) {
        board_put((uint8_t)text[i]);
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
    UART_DIVIDER = BOARD_HERTZ / 115200;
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
