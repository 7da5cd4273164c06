"""Tries an app many times with made-up replies."""
