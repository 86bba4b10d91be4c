/* Your board. Compiling the model again keeps your edits of this file. */
#ifndef PINS_H
#define PINS_H

#include "network.h"

#define SAMPLE_RATE NETWORK_SAMPLE_RATE /* Hz */
#define BAUD 921600

/* The ADC's inputs for the signal's channels, in order. Spare ones are not used. */
#define ADC_INPUTS {2, 4, 5, 12}
#define ADC_SAMPLE_CYCLES 32 /* at 32 MHz. A source of high impedance needs more */

/* What 0 V and 3.3 V at an input stand for, in the units of the data that calibrated the model. */
#define SIGNAL_LOW NETWORK_SIGNAL_LOW
#define SIGNAL_HIGH NETWORK_SIGNAL_HIGH

/* The LaunchPad's serial port. */
#define UART UC0
#define UART_SENDER IOMUX_PINCM21, IOMUX_PINCM21_PF_UC0_TX /* PA10 */
#define UART_RECEIVER IOMUX_PINCM22, IOMUX_PINCM22_PF_UC0_RX /* PA11 */

/* This chip has no DAC. PA17 has the LaunchPad's red LED. */
#define RESULT_PIN GPIOA, DL_GPIO_PIN_17
#define RESULT_PIN_MUX IOMUX_PINCM39
#define RESULT_LEVEL(result) ((result) > 0)

#endif
