"""Starts an app in a process of its own, and judges what it did."""
