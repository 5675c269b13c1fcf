"""The C++ extension. It binds to a host when it is first given one of that host's objects."""

from . import _native as native

__all__ = ["native"]
