"""Checks within a module that fail a call which it does not hold for, whatever runs the module.

`conditions.py` checks the arguments against what the export assumed, and `operands.py` what each op needs.
`bounds.py` and `reads.py` make the second kind fewer and cheaper.
"""
