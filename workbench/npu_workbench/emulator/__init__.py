"""Engines that run a program, and agree bit for bit."""
