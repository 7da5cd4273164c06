"""Turns a framework's plain data into Runs, without importing the framework."""
