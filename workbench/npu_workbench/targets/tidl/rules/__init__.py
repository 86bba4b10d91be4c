"""What TIDL accepts, a module for each subject. book.py gathers them."""
