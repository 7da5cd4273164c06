"""Whether two apps are the same team."""
