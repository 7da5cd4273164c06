"""`explore`: the search, seeded with a script, with the contract as its check."""
