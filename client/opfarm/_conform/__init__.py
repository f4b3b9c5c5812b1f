"""`opfarm conform`: holds a device to the operators' contract, through the public SDK alone."""
