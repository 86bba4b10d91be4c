"""TI microcontrollers with the TinyEngine NPU."""
