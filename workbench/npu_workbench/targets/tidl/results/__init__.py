"""What TIDL's compiler and a board leave behind."""
