"""Each function gives the blocks of one section. One that has no data says so."""
