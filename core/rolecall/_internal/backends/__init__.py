"""Who answers model calls: a script, a recording, or the app's own provider."""
