"""What reports and diagrams hold. The window draws it."""
