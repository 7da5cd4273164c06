"""The kinds of fault that `audit` finds, by comparing tries."""
