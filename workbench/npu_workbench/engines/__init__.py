"""What runs a program. The engines agree bit for bit."""
