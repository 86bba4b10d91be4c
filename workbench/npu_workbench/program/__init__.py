"""The integer program: the one definition of the arithmetic that every engine follows."""
