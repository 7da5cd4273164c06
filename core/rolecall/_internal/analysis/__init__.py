"""Looks at Runs and contracts from outside: checks, compares, infers, damages and counts them."""
