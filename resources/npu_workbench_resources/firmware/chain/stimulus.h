/* Stored inputs, for a port that has no sensor. */
#ifndef STIMULUS_H
#define STIMULUS_H

/* Fills in the next of them. After the last comes the first again. */
void stimulus_next(float *inputs);

#endif
