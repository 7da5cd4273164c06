"""What is secret, and what takes its place. `rolecall.redact` applies it to Runs."""
