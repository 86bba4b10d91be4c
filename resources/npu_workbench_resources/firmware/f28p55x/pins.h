/* Your board. Compiling the model again keeps your edits of this file. */
#ifndef PINS_H
#define PINS_H

#include "network.h"

#define SAMPLE_RATE NETWORK_SAMPLE_RATE /* Hz */
#define BAUD 2343750UL /* exact with a low-speed clock of 37.5 MHz */

/* The inputs of ADC A for the signal's channels, in order. Spare ones are not used. A0 is the DAC.
 * Those that share their pin with a GPIO must have that listed too. */
#define ADC_INPUTS {6, 2, 9, 11, 5, 4, 12, 7, 14}
#define ADC_GPIOS {228, 224, 227}
#define ADC_SAMPLE_CYCLES 30 /* of the system clock. A source of high impedance needs more */

/* What 0 V and 3.3 V at an input stand for, in the units of the data that calibrated the model. */
#define SIGNAL_LOW NETWORK_SIGNAL_LOW
#define SIGNAL_HIGH NETWORK_SIGNAL_HIGH

/* The results that give 0 V and 3.3 V at DACA_OUT. */
#define RESULT_LOW NETWORK_RESULT_LOW
#define RESULT_HIGH NETWORK_RESULT_HIGH

/* The LaunchPad's LED is lit by a low level. */
#define RESULT_PIN DEVICE_GPIO_PIN_LED1
#define RESULT_PIN_FUNCTION DEVICE_GPIO_CFG_LED1
#define RESULT_LEVEL(result) ((result) > 0 ? 0 : 1)

#endif
