"""The ways in which apps are started."""
