/* A template for TI's F28P55x, on C2000Ware's driverlib and device.h.
 *
 * NOT TRIED ON HARDWARE, and never built with TI's compiler.
 *
 * The wire is SCIA, on the pins that device.h names. As it stands, the signal is the stored one,
 * so the link can be brought up first. Then put the ADC into port_sample, and the DAC or PWM into
 * port_output. The network runs on the C28x, not on the NPU. */
#include "port.h"

#include "device.h"
#include "driverlib.h"
#include "stimulus.h"

/* Exact with a low-speed clock of 37.5 MHz, and the rate of TI's own Edge AI firmware. */
#define BAUD 2343750UL
#define UART SCIA_BASE
#define TIMER CPUTIMER1_BASE

port_facts port_start(void)
{
    Device_init();
    Device_initGPIO();

    GPIO_setPinConfig(DEVICE_GPIO_CFG_SCIRXDA);
    GPIO_setQualificationMode(DEVICE_GPIO_PIN_SCIRXDA, GPIO_QUAL_ASYNC);
    GPIO_setPinConfig(DEVICE_GPIO_CFG_SCITXDA);
    SCI_setConfig(
        UART, DEVICE_LSPCLK_FREQ, BAUD,
        SCI_CONFIG_WLEN_8 | SCI_CONFIG_STOP_ONE | SCI_CONFIG_PAR_NONE);
    SCI_enableFIFO(UART);
    SCI_resetChannels(UART);
    SCI_enableModule(UART);

    CPUTimer_stopTimer(TIMER);
    CPUTimer_setPreScaler(TIMER, 0);
    CPUTimer_setPeriod(TIMER, UINT32_MAX);
    CPUTimer_startTimer(TIMER);
    return (port_facts){"F28P55x", WB_CLOCK_BOARD, DEVICE_SYSCLK_FREQ, 0};
}

uint32_t port_ticks(void)
{
    return UINT32_MAX - CPUTimer_getTimerCount(TIMER);
}

void port_put(uint_least8_t byte)
{
    SCI_writeCharBlockingFIFO(UART, byte);
}

int port_get(void)
{
    /* After a framing error or a break, the receiver stays off until it is reset. */
    if (SCI_getRxStatus(UART) & SCI_RXSTATUS_ERROR) {
        SCI_performSoftwareReset(UART);
    }
    if (SCI_getRxFIFOStatus(UART) == SCI_FIFO_RX0) {
        return -1;
    }
    return (int)(SCI_readCharNonBlocking(UART) & 0xFF);
}

void port_idle(uint32_t ticks)
{
    (void)ticks;
}

void port_sample(float *inputs)
{
    stimulus_next(inputs);
}

void port_output(const float *outputs)
{
    (void)outputs;
}
