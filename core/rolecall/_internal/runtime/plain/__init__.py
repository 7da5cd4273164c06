"""Apps with no framework: loops on a provider's SDK, and deterministic slices that ask no model at all."""
