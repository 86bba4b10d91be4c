"""The forms that set up each kind of source."""
