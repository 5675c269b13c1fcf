"""Runs a compiled module and holds its results against a reference's."""
