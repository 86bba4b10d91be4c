"""What exporters write, brought to the few forms that rules and lowering know."""
