"""Writes files for the user to keep: a first contract, a script, a test, a ported app."""
