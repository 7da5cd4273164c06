"""Learns the blueprint of a port from an app's tries."""
