"""The Monitor workspace."""
