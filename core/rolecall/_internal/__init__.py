"""All that is private. Nothing in here is promised to stay from one release to the next."""
