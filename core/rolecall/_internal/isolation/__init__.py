"""Keeps an app from changing anything: its files, the programs that it starts, and the services that it reaches."""
