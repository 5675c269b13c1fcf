"""Presents a `Report` as a table, as JSON or as a picture."""
