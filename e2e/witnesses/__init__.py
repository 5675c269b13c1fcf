"""For each row of the table of known faults, a program that goes wrong with only that row off.

By the row's name, a witness is an output type, a symptom and a program. The symptom is one of those in
`values.py`, or else a regular expression for the error's message.
"""

from . import aten, missing, onnx

WITNESSES = onnx.WITNESSES | aten.WITNESSES | missing.WITNESSES
