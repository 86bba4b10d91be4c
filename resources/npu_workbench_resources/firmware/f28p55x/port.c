/* TI's F28P55x, on C2000Ware's driverlib and device.h. The wire is SCIA.
 *
 * NOT TRIED ON HARDWARE, and never built with TI's compiler. */
#include "port.h"

#include "device.h"
#include "driverlib.h"
#include "pins.h"

#define UART SCIA_BASE
#define SAMPLE_TIMER CPUTIMER0_BASE
#define TICK_TIMER CPUTIMER1_BASE
#define LARGEST_CODE 4095 /* of the ADC and of the DAC */
#define SETTLING_MICROSECONDS 5000 /* of the reference */
#define COUNT(array) (sizeof(array) / sizeof *(array))

static const uint16_t adc_inputs[] = ADC_INPUTS, adc_gpios[] = ADC_GPIOS;
typedef char pins_h_needs_an_adc_input_for_each_channel[
    NETWORK_CHANNELS <= COUNT(adc_inputs) && NETWORK_CHANNELS <= 16 ? 1 : -1];

/* C2000Ware's f28p55x_npu.c has it, and no header. */
void NPU_enableInterrupt(void);

static __interrupt void take_sample(void)
{
    float step[NETWORK_CHANNELS];
    for (int c = 0; c < NETWORK_CHANNELS; ++c) {
        const float code = (float)ADC_readResult(ADCARESULT_BASE, (ADC_SOCNumber)c);
        step[c] = SIGNAL_LOW + code * ((SIGNAL_HIGH - SIGNAL_LOW) / (LARGEST_CODE + 1));
    }
    ADC_clearInterruptStatus(ADCA_BASE, ADC_INT_NUMBER1);
    /* TI's library runs layers inside the NPU's interrupt, which can hold this one back. */
    if (ADC_getInterruptOverflowStatus(ADCA_BASE, ADC_INT_NUMBER1)) {
        ADC_clearInterruptOverflowStatus(ADCA_BASE, ADC_INT_NUMBER1);
        ADC_clearInterruptStatus(ADCA_BASE, ADC_INT_NUMBER1);
        chain_skip();
    } else {
        chain_push(step);
    }
    Interrupt_clearACKGroup(INTERRUPT_ACK_GROUP1);
}

static void start_uart(void)
{
    GPIO_setPinConfig(DEVICE_GPIO_CFG_SCIRXDA);
    GPIO_setQualificationMode(DEVICE_GPIO_PIN_SCIRXDA, GPIO_QUAL_ASYNC);
    GPIO_setPinConfig(DEVICE_GPIO_CFG_SCITXDA);
    SCI_setConfig(
        UART, DEVICE_LSPCLK_FREQ, BAUD,
        SCI_CONFIG_WLEN_8 | SCI_CONFIG_STOP_ONE | SCI_CONFIG_PAR_NONE);
    SCI_enableFIFO(UART);
    SCI_resetChannels(UART);
    SCI_enableModule(UART);
}

static void start_outputs(void)
{
    GPIO_setPinConfig(RESULT_PIN_FUNCTION);
    GPIO_writePin(RESULT_PIN, RESULT_LEVEL(0));
    GPIO_setDirectionMode(RESULT_PIN, GPIO_DIR_MODE_OUT);

    /* The ADC's internal reference is at 1.65 V. */
    DAC_setReferenceVoltage(DACA_BASE, DAC_REF_ADC_VREFHI);
    DAC_setGainMode(DACA_BASE, DAC_GAIN_TWO);
    DAC_setLoadMode(DACA_BASE, DAC_LOAD_SYSCLK);
    DAC_enableOutput(DACA_BASE);
}

/* The timer starts all conversions, and the last one interrupts. */
static void start_adc(void)
{
    for (unsigned i = 0; i < COUNT(adc_gpios); ++i) {
        GPIO_setAnalogMode(adc_gpios[i], GPIO_ANALOG_ENABLED);
    }
    ADC_setVREF(ADCA_BASE, ADC_REFERENCE_INTERNAL, ADC_REFERENCE_3_3V);
    ADC_setPrescaler(ADCA_BASE, ADC_CLK_DIV_4_0);
    ADC_setInterruptPulseMode(ADCA_BASE, ADC_PULSE_END_OF_CONV);
    ADC_enableConverter(ADCA_BASE);
    DEVICE_DELAY_US(SETTLING_MICROSECONDS);
    for (int c = 0; c < NETWORK_CHANNELS; ++c) {
        ADC_setupSOC(
            ADCA_BASE, (ADC_SOCNumber)c, ADC_TRIGGER_CPU1_TINT0, (ADC_Channel)adc_inputs[c],
            ADC_SAMPLE_CYCLES);
    }
    ADC_setInterruptSource(ADCA_BASE, ADC_INT_NUMBER1, NETWORK_CHANNELS - 1);
    ADC_clearInterruptStatus(ADCA_BASE, ADC_INT_NUMBER1);
    ADC_enableInterrupt(ADCA_BASE, ADC_INT_NUMBER1);
    Interrupt_register(INT_ADCA1, take_sample);
    Interrupt_enable(INT_ADCA1);
}

/* It runs out after `last` + 1 cycles. */
static void start_timer(uint32_t timer, uint32_t last)
{
    CPUTimer_stopTimer(timer);
    CPUTimer_setPreScaler(timer, 0);
    CPUTimer_setPeriod(timer, last);
    CPUTimer_startTimer(timer);
}

port_facts port_start(void)
{
    Device_init(); /* which turns the NPU's clock on too */
    Device_initGPIO();
    /* TI's library installs its own handler in this table. */
    Interrupt_initModule();
    Interrupt_initVectorTable();
    NPU_enableInterrupt();

    start_uart();
    start_adc();
    start_outputs();
    start_timer(TICK_TIMER, UINT32_MAX);
    const uint32_t cycles = (uint32_t)((float)DEVICE_SYSCLK_FREQ / SAMPLE_RATE + 0.5f);
    CPUTimer_enableInterrupt(SAMPLE_TIMER); /* which is what triggers the ADC */
    start_timer(SAMPLE_TIMER, cycles - 1);
    Interrupt_enableGlobal();
    const float sample_rate = (float)DEVICE_SYSCLK_FREQ / (float)cycles;
    return (port_facts){"F28P55x, " NETWORK_ENGINE, WB_CLOCK_BOARD, DEVICE_SYSCLK_FREQ, 0, sample_rate};
}

uint32_t port_ticks(void)
{
    return UINT32_MAX - CPUTimer_getTimerCount(TICK_TIMER);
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

/* The ADC's interrupt does this job. */
void port_sample(float *inputs)
{
    (void)inputs;
}

void port_output(const float *outputs)
{
    const float result = NETWORK_RESULT(outputs);
    const float code = (result - RESULT_LOW) * (LARGEST_CODE / (RESULT_HIGH - RESULT_LOW)) + 0.5f;
    DAC_setShadowValue(DACA_BASE, code > LARGEST_CODE ? LARGEST_CODE : code > 0 ? (uint16_t)code : 0);
    GPIO_writePin(RESULT_PIN, RESULT_LEVEL(result));
}
