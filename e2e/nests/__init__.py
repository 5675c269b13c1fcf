"""Draws layers for the CPU back end, and compares their nests with eager PyTorch."""
