/* An F28P55x and TI's library, which stop at any step that is missing or out of order.
 *
 * The ADC converts adc.bin, a time step for each pass of the main loop. The UART writes uart.bin,
 * and result.txt gets the DAC's code and the pin's level. */
#define _DEFAULT_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "device.h"
#include "driverlib.h"
#include "tvmgen_default.h"

static bool has_clocks, has_pie, has_vectors, takes_interrupts, npu_interrupts, dac_is_on;
static bool adc_is_on, adc_interrupts, pie_passes_adc, adc_flag, awaits_ack, timer_triggers, timer_runs;
static void (*adc_handler)(void);
static uint16_t codes[16];
static int socs, last_soc = -1;
static uint32_t period, cycles;
static FILE *adc, *uart, *result;
static volatile bool npu_is_busy;

static void require(bool holds, const char *complaint)
{
    if (!holds) {
        puts(complaint);
        exit(1);
    }
}

static void require_clocks(void) { require(has_clocks, "Device_init must come first"); }

void Device_init(void)
{
    has_clocks = true;
    adc = fopen("adc.bin", "rb");
    uart = fopen("uart.bin", "wb");
    result = fopen("result.txt", "w");
}

void Device_initGPIO(void) { require_clocks(); }

/* It turns every interrupt off. */
void Interrupt_initModule(void)
{
    require_clocks();
    has_pie = true;
    takes_interrupts = pie_passes_adc = false;
}

void Interrupt_initVectorTable(void)
{
    require(has_pie, "the PIE must be set up before its table");
    has_vectors = true;
    adc_handler = NULL;
}

void Interrupt_register(uint32_t number, void (*handler)(void))
{
    require(has_vectors && number == INT_ADCA1, "there is no vector table yet");
    adc_handler = handler;
}

void Interrupt_enable(uint32_t number) { pie_passes_adc = number == INT_ADCA1; }
bool Interrupt_enableGlobal(void) { return takes_interrupts = true; }
void Interrupt_clearACKGroup(uint16_t group) { awaits_ack &= group != INTERRUPT_ACK_GROUP1; }

void NPU_enableInterrupt(void)
{
    require_clocks();
    npu_interrupts = true;
}

void ADC_enableConverter(uint32_t base) { adc_is_on = base == ADCA_BASE; }
void ADC_enableInterrupt(uint32_t base, int number) { adc_interrupts = true; }
void ADC_setInterruptSource(uint32_t base, int number, uint16_t soc) { last_soc = soc; }
void ADC_clearInterruptStatus(uint32_t base, int number) { adc_flag = false; }
uint16_t ADC_readResult(uint32_t base, ADC_SOCNumber soc) { return codes[soc]; }

void ADC_setupSOC(uint32_t base, ADC_SOCNumber soc, int trigger, ADC_Channel input, uint32_t window)
{
    require(soc == socs++ && trigger == ADC_TRIGGER_CPU1_TINT0, "a conversion is set up wrongly");
}

void CPUTimer_setPeriod(uint32_t base, uint32_t last) { period = base == CPUTIMER0_BASE ? last + 1 : period; }
void CPUTimer_enableInterrupt(uint32_t base) { timer_triggers |= base == CPUTIMER0_BASE; }
void CPUTimer_startTimer(uint32_t base) { timer_runs |= base == CPUTIMER0_BASE; }
uint32_t CPUTimer_getTimerCount(uint32_t base) { return UINT32_MAX - cycles; }
void DAC_enableOutput(uint32_t base) { dac_is_on = true; }
void SCI_writeCharBlockingFIFO(uint32_t base, uint16_t data) { putc(data, uart); }
void GPIO_writePin(uint32_t pin, uint32_t level) { if (cycles) fprintf(result, "%u\n", level); }

void DAC_setShadowValue(uint32_t base, uint16_t value)
{
    require(!npu_is_busy, "the outputs are used before tvmgen_default_finished");
    require(dac_is_on, "the DAC is off");
    fprintf(result, "%u ", value);
}

uint16_t SCI_getRxStatus(uint32_t base)
{
    require(timer_runs && timer_triggers && adc_is_on, "nothing is converted");
    require(adc_interrupts && last_soc == socs - 1 && !adc_flag, "the ADC does not interrupt");
    require(adc_handler && pie_passes_adc && !awaits_ack, "the PIE holds the ADC back");
    require(takes_interrupts, "interrupts are off");
    if (fread(codes, sizeof *codes, (size_t)socs, adc) != (size_t)socs) {
        exit(0);
    }
    cycles += period;
    adc_flag = awaits_ack = true;
    adc_handler();
    return 0;
}

#ifdef NETWORK_ACCELERATED
/* The bundle's own tvmgen_default.c, under another name, does the arithmetic. */
int32_t computed(struct tvmgen_default_inputs *, struct tvmgen_default_outputs *);

volatile int32_t tvmgen_default_finished;
static struct tvmgen_default_inputs *given;
static struct tvmgen_default_outputs *wanted;

static void npu_interrupt(int number)
{
    computed(given, wanted);
    npu_is_busy = false;
    tvmgen_default_finished = 1;
}

int32_t tvmgen_default_run(struct tvmgen_default_inputs *inputs, struct tvmgen_default_outputs *outputs)
{
    require(has_vectors && takes_interrupts && npu_interrupts, "the run would never finish");
    given = inputs;
    wanted = outputs;
    tvmgen_default_finished = 0;
    npu_is_busy = true;
    signal(SIGALRM, npu_interrupt);
    ualarm(2000, 0);
    return 0;
}
#endif
