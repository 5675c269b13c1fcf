"""Checks within a module that fail a call which it does not hold for, whatever runs the module.

`conditions.py` checks the arguments against what the export assumed, and `operands.py` what each op needs.
`onnx.py` adds what only an ONNX op can tell.
`bounds.py` and `reads.py` make the checks of indices fewer and cheaper.
"""
