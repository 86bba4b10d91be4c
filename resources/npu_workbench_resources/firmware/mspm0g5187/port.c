/* TI's MSPM0G5187 at 80 MHz, on the driverlib of the MSPM0 SDK.
 *
 * NOT TRIED ON HARDWARE, and never built with TI's compiler. */
#include "port.h"

#include <ti/devices/msp/msp.h>
#include <ti/driverlib/driverlib.h>

#include "pins.h"

#define CPU_HERTZ 80000000UL
#define BUS_HERTZ (CPU_HERTZ / 2) /* of the timer and the UART */
#define SAMPLE_TIMER TIMG0
#define EVENT_CHANNEL 1
#define ADC_CODES 4096
#define SYSTICK_SPAN (1UL << 24)
#define POWER_UP_CYCLES 16

static const uint8_t adc_inputs[] = ADC_INPUTS;
typedef char pins_h_needs_an_adc_input_for_each_channel[
    NETWORK_CHANNELS <= sizeof adc_inputs && NETWORK_CHANNELS <= 12 ? 1 : -1];

static volatile uint32_t earlier_ticks;

void SysTick_Handler(void)
{
    earlier_ticks += SYSTICK_SPAN;
}

void ADC0_IRQHandler(void)
{
    uint16_t codes[NETWORK_CHANNELS];
    float step[NETWORK_CHANNELS];
    (void)DL_ADC12_getPendingInterrupt(ADC0); /* which clears it */
    for (int c = 0; c < NETWORK_CHANNELS; ++c) {
        codes[c] = DL_ADC12_getMemResult(ADC0, (DL_ADC12_MEM_IDX)c);
    }
    DL_ADC12_enableConversions(ADC0); /* for the timer's next event */
    for (int c = 0; c < NETWORK_CHANNELS; ++c) {
        step[c] = SIGNAL_LOW + (float)codes[c] * ((SIGNAL_HIGH - SIGNAL_LOW) / ADC_CODES);
    }
    chain_push(step);
}

static uint32_t cycles_in_a_slow_one(DL_SYSCTL_FCC_CLOCK_SOURCE clock)
{
    DL_SYSCTL_setFCCPeriods(DL_SYSCTL_FCC_TRIG_CNT_01);
    DL_SYSCTL_configFCC(DL_SYSCTL_FCC_TRIG_TYPE_RISE_RISE, DL_SYSCTL_FCC_TRIG_SOURCE_LFCLK, clock);
    DL_SYSCTL_startFCC();
    while (!DL_SYSCTL_isFCCDone()) {
    }
    return DL_SYSCTL_readFCC();
}

/* The PLL can lock at a wrong frequency. Its second output must be 40 MHz to the oscillator's 32. */
static int pll_is_right(void)
{
    const uint32_t percent = 100 * cycles_in_a_slow_one(DL_SYSCTL_FCC_CLOCK_SOURCE_SYSPLLCLK1)
        / cycles_in_a_slow_one(DL_SYSCTL_FCC_CLOCK_SOURCE_SYSOSC);
    return percent == 124 || percent == 125;
}

static void start_clocks(void)
{
    /* 32 MHz / 2 x 10 is 160 MHz. Twice that over 4 drives the CPU. */
    DL_SYSCTL_SYSPLLConfig pll = {
        .sysPLLRef = DL_SYSCTL_SYSPLL_REF_SYSOSC,
        .pDiv = DL_SYSCTL_SYSPLL_PDIV_2,
        .inputFreq = DL_SYSCTL_SYSPLL_INPUT_FREQ_16_32_MHZ,
        .qDiv = 10 - 1,
        .enableCLK0 = DL_SYSCTL_SYSPLL_CLK0_DISABLE,
        .enableCLK1 = DL_SYSCTL_SYSPLL_CLK1_ENABLE,
        .rDivClk1 = 4 / 2 - 1,
        .enableCLK2x = DL_SYSCTL_SYSPLL_CLK2X_ENABLE,
        .rDivClk2x = 4 - 1,
        .sysPLLMCLK = DL_SYSCTL_SYSPLL_MCLK_CLK2X,
    };
    DL_SYSCTL_setFlashWaitState(DL_SYSCTL_FLASH_WAIT_STATE_2);
    DL_SYSCTL_setSYSOSCFreq(DL_SYSCTL_SYSOSC_FREQ_BASE);
    do {
        DL_SYSCTL_disableSYSPLL();
        DL_SYSCTL_configSYSPLL(&pll);
    } while (!pll_is_right());
    DL_SYSCTL_setULPCLKDivider(DL_SYSCTL_ULPCLK_DIV_2);
    DL_SYSCTL_setMCLKSource(SYSOSC, HSCLK, DL_SYSCTL_HSCLK_SOURCE_SYSPLL);
    SysTick_Config(SYSTICK_SPAN);
    NVIC_SetPriority(SysTick_IRQn, 1);
}

static void power_up(void)
{
    DL_GPIO_reset(GPIOA);
    DL_GPIO_enablePower(GPIOA);
    DL_UART_reset(UART);
    DL_UART_enablePower(UART);
    DL_Timer_reset(SAMPLE_TIMER);
    DL_Timer_enablePower(SAMPLE_TIMER);
    DL_ADC12_reset(ADC0);
    DL_ADC12_enablePower(ADC0);
    delay_cycles(POWER_UP_CYCLES);
}

/* TI's library brings the handler, and runs layers inside it. Sampling must get past that. */
static void start_npu(void)
{
    DL_NPU_reset(NPU);
    DL_NPU_enablePower(NPU);
    while (!(DL_SYSCTL_getStatus() & DL_SYSCTL_STATUS_NPU_READY)) {
    }
    DL_NPU_clearInterruptStatus(NPU, DL_NPU_INTERRUPT_DONE);
    DL_NPU_enableInterrupt(NPU, DL_NPU_INTERRUPT_DONE);
    NVIC_SetPriority(NPU_INT_IRQn, 2);
    NVIC_EnableIRQ(NPU_INT_IRQn);
}

static void start_uart(void)
{
    DL_UART_ClockConfig clock = {DL_UART_CLOCK_BUSCLK, DL_UART_CLOCK_DIVIDE_RATIO_1};
    DL_UART_Config line = {
        .mode = DL_UART_MODE_NORMAL,
        .direction = DL_UART_DIRECTION_TX_RX,
        .wordLength = DL_UART_WORD_LENGTH_8_BITS,
        .parity = DL_UART_PARITY_NONE,
        .stopBits = DL_UART_STOP_BITS_ONE,
        .flowControl = DL_UART_FLOW_CONTROL_NONE,
    };
    DL_GPIO_initPeripheralOutputFunction(UART_SENDER);
    DL_GPIO_initPeripheralInputFunction(UART_RECEIVER);
    DL_UART_setClockConfig(UART, &clock);
    DL_UART_init(UART, &line);
    DL_UART_configBaudRate(UART, BUS_HERTZ, BAUD);
    DL_UART_enableFIFOs(UART);
    DL_UART_enable(UART);
}

/* The timer's event starts a sequence of conversions, and the last one interrupts. */
static void start_adc(void)
{
    DL_ADC12_ClockConfig clock = {
        .clockSel = DL_ADC12_CLOCK_SYSOSC,
        .freqRange = DL_ADC12_CLOCK_FREQ_RANGE_24_TO_32,
        .divideRatio = DL_ADC12_CLOCK_DIVIDE_1,
    };
    const uint32_t last = NETWORK_CHANNELS - 1;
    DL_ADC12_setClockConfig(ADC0, &clock);
    DL_ADC12_initSeqSample(
        ADC0, DL_ADC12_REPEAT_MODE_DISABLED, DL_ADC12_SAMPLING_SOURCE_AUTO, DL_ADC12_TRIG_SRC_EVENT,
        DL_ADC12_SEQ_START_ADDR_00, last * DL_ADC12_SEQ_END_ADDR_01, DL_ADC12_SAMP_CONV_RES_12_BIT,
        DL_ADC12_SAMP_CONV_DATA_FORMAT_UNSIGNED);
    for (int c = 0; c < NETWORK_CHANNELS; ++c) {
        DL_ADC12_configConversionMem(
            ADC0, (DL_ADC12_MEM_IDX)c, adc_inputs[c] * DL_ADC12_INPUT_CHAN_1,
            DL_ADC12_REFERENCE_VOLTAGE_VDDA_VSSA, DL_ADC12_SAMPLE_TIMER_SOURCE_SCOMP0,
            DL_ADC12_AVERAGING_MODE_DISABLED, DL_ADC12_BURN_OUT_SOURCE_DISABLED,
            DL_ADC12_TRIGGER_MODE_AUTO_NEXT, DL_ADC12_WINDOWS_COMP_MODE_DISABLED);
    }
    DL_ADC12_setPowerDownMode(ADC0, DL_ADC12_POWER_DOWN_MODE_MANUAL);
    DL_ADC12_setSampleTime0(ADC0, ADC_SAMPLE_CYCLES);
    DL_ADC12_setSubscriberChanID(ADC0, EVENT_CHANNEL);
    DL_ADC12_enableInterrupt(ADC0, DL_ADC12_INTERRUPT_MEM0_RESULT_LOADED << last);
    DL_ADC12_enableConversions(ADC0);
    NVIC_SetPriority(ADC0_INT_IRQn, 0);
    NVIC_EnableIRQ(ADC0_INT_IRQn);
}

/* It counts 16 bits behind a prescaler of 8. Returns the rate that it comes to. */
static float start_timer(void)
{
    const uint32_t cycles = (uint32_t)((float)BUS_HERTZ / SAMPLE_RATE + 0.5f);
    const uint32_t divider = cycles >> 24 ? 8 : 1, prescaler = (cycles / divider >> 16) + 1;
    const uint32_t period = (cycles + divider * prescaler / 2) / (divider * prescaler);
    DL_Timer_ClockConfig clock = {
        .clockSel = DL_TIMER_CLOCK_BUSCLK,
        .divideRatio = divider == 8 ? DL_TIMER_CLOCK_DIVIDE_8 : DL_TIMER_CLOCK_DIVIDE_1,
        .prescale = (uint8_t)(prescaler - 1),
    };
    DL_Timer_TimerConfig counting = {.timerMode = DL_TIMER_TIMER_MODE_PERIODIC, .period = period - 1};
    DL_Timer_setClockConfig(SAMPLE_TIMER, &clock);
    DL_Timer_initTimerMode(SAMPLE_TIMER, &counting);
    DL_Timer_enableClock(SAMPLE_TIMER);
    DL_Timer_enableEvent(SAMPLE_TIMER, DL_TIMER_EVENT_ROUTE_1, DL_TIMER_EVENT_ZERO_EVENT);
    DL_Timer_setPublisherChanID(SAMPLE_TIMER, DL_TIMER_PUBLISHER_INDEX_0, EVENT_CHANNEL);
    DL_Timer_startCounter(SAMPLE_TIMER);
    return (float)BUS_HERTZ / (float)(divider * prescaler * period);
}

static void show(float result)
{
    if (RESULT_LEVEL(result)) {
        DL_GPIO_setPins(RESULT_PIN);
    } else {
        DL_GPIO_clearPins(RESULT_PIN);
    }
}

port_facts port_start(void)
{
    power_up();
    start_clocks();
    start_npu();
    start_uart();
    DL_GPIO_initDigitalOutput(RESULT_PIN_MUX);
    show(0);
    DL_GPIO_enableOutput(RESULT_PIN);
    start_adc();
    return (port_facts){"MSPM0G5187, " NETWORK_ENGINE, WB_CLOCK_BOARD, CPU_HERTZ, 0, start_timer()};
}

uint32_t port_ticks(void)
{
    uint32_t earlier, left;
    do {
        earlier = earlier_ticks;
        left = SysTick->VAL;
    } while (earlier != earlier_ticks || left == 0); /* it interrupts at 0, a cycle before it wraps */
    return earlier + (SYSTICK_SPAN - left);
}

void port_put(uint_least8_t byte)
{
    while (DL_UART_isTXFIFOFull(UART)) {
    }
    DL_UART_transmitData(UART, byte);
}

int port_get(void)
{
    return DL_UART_isRXFIFOEmpty(UART) ? -1 : DL_UART_receiveData(UART);
}

void port_idle(uint32_t ticks)
{
    (void)ticks;
}

/* The ADC's interrupt does this job. */
void port_sample(float *inputs)
{
    (void)inputs;
}

void port_output(const float *outputs)
{
    show(NETWORK_RESULT(outputs));
}
