"""How uncertain an estimate is: its influence function, variance and interval; and bounds on the gaps."""
