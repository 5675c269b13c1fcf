"""Helpers over torch-mlir's bindings: modules, locations and pass pipelines."""
