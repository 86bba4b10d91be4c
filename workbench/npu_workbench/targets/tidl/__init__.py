"""TI processors with a C7x-MMA, programmed through TIDL."""
