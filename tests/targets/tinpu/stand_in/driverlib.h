/* What the F28P55x port uses of C2000Ware, declared here so that it builds on this computer. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#define __interrupt

enum { SCIA_BASE = 1, ADCA_BASE, ADCARESULT_BASE, DACA_BASE, CPUTIMER0_BASE, CPUTIMER1_BASE };
enum { INT_ADCA1 = 1, INTERRUPT_ACK_GROUP1 = 1 };
enum { SCI_CONFIG_STOP_ONE, SCI_CONFIG_PAR_NONE = 0, SCI_CONFIG_WLEN_8 = 7, SCI_RXSTATUS_ERROR };
enum { SCI_FIFO_RX0, GPIO_QUAL_ASYNC, GPIO_DIR_MODE_OUT, GPIO_ANALOG_ENABLED };
enum { DAC_REF_ADC_VREFHI, DAC_GAIN_TWO, DAC_LOAD_SYSCLK };
enum { ADC_REFERENCE_INTERNAL, ADC_REFERENCE_3_3V, ADC_CLK_DIV_4_0, ADC_PULSE_END_OF_CONV };
enum { ADC_INT_NUMBER1, ADC_TRIGGER_CPU1_TINT0 };
typedef int ADC_SOCNumber, ADC_Channel;

/* These only configure something that the stand-in does not model. */
static inline void ignore(int count, ...) { (void)count; }
#define GPIO_setPinConfig(a) ignore(1, a)
#define GPIO_setQualificationMode(a, b) ignore(2, a, b)
#define GPIO_setDirectionMode(a, b) ignore(2, a, b)
#define GPIO_setAnalogMode(a, b) ignore(2, a, b)
#define SCI_setConfig(a, b, c, d) ignore(4, a, b, c, d)
#define SCI_enableFIFO(a) ignore(1, a)
#define SCI_resetChannels(a) ignore(1, a)
#define SCI_enableModule(a) ignore(1, a)
#define SCI_performSoftwareReset(a) ignore(1, a)
#define DAC_setReferenceVoltage(a, b) ignore(2, a, b)
#define DAC_setGainMode(a, b) ignore(2, a, b)
#define DAC_setLoadMode(a, b) ignore(2, a, b)
#define ADC_setVREF(a, b, c) ignore(3, a, b, c)
#define ADC_setPrescaler(a, b) ignore(2, a, b)
#define ADC_setInterruptPulseMode(a, b) ignore(2, a, b)
#define ADC_clearInterruptOverflowStatus(a, b) ignore(2, a, b)
#define ADC_getInterruptOverflowStatus(a, b) false
#define CPUTimer_stopTimer(a) ignore(1, a)
#define CPUTimer_setPreScaler(a, b) ignore(2, a, b)
#define SCI_getRxFIFOStatus(a) SCI_FIFO_RX0
#define SCI_readCharNonBlocking(a) 0

void Interrupt_initModule(void);
void Interrupt_initVectorTable(void);
void Interrupt_register(uint32_t number, void (*handler)(void));
void Interrupt_enable(uint32_t number);
bool Interrupt_enableGlobal(void);
void Interrupt_clearACKGroup(uint16_t group);
void ADC_enableConverter(uint32_t base);
void ADC_setupSOC(uint32_t base, ADC_SOCNumber soc, int trigger, ADC_Channel input, uint32_t window);
void ADC_setInterruptSource(uint32_t base, int number, uint16_t soc);
void ADC_enableInterrupt(uint32_t base, int number);
void ADC_clearInterruptStatus(uint32_t base, int number);
uint16_t ADC_readResult(uint32_t base, ADC_SOCNumber soc);
void CPUTimer_setPeriod(uint32_t base, uint32_t last);
void CPUTimer_enableInterrupt(uint32_t base);
void CPUTimer_startTimer(uint32_t base);
uint32_t CPUTimer_getTimerCount(uint32_t base);
void DAC_enableOutput(uint32_t base);
void DAC_setShadowValue(uint32_t base, uint16_t value);
void GPIO_writePin(uint32_t pin, uint32_t level);
uint16_t SCI_getRxStatus(uint32_t base);
void SCI_writeCharBlockingFIFO(uint32_t base, uint16_t data);
