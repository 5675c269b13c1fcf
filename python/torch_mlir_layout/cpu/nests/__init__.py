"""Each kind of layer, as a loop nest."""
