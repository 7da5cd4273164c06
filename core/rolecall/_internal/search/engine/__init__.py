"""The search itself: plans, the corpus, mutations, probes, the shrinker and the pool of tries."""
