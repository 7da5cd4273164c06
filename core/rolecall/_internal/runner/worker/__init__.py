"""A worker: a process that keeps an app's libraries loaded, and serves one try after another."""
