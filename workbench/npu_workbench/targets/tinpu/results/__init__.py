"""What TI's compiler for microcontrollers leaves behind."""
