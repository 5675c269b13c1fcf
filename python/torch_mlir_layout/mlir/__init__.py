"""Helpers over any host's bindings: modules, locations and pass pipelines."""
