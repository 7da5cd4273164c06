"""The HTML report. A module here gathers the data of a view, and its namesake in `assets` shows them."""
