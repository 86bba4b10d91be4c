"""Microcontrollers with no accelerator, which run our own C."""
