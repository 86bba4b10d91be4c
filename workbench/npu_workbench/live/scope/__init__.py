"""What an oscilloscope works out from its samples. The window only draws it."""
