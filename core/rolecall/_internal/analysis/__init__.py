"""Looks at Runs and contracts from outside: compares, infers, damages and explores them."""
