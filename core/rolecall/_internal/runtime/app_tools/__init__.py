"""Tools that no framework runs: a reply asks for one, and the app's own code carries the call out."""
