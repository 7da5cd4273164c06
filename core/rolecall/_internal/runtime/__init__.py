"""A capture while it is open: its Runs, the spans that write to them, the guard and the gate."""
