"""Stored Runs, and their retention."""
