"""Ways to get between an app and Python: its HTTP clients, sockets and threads. They know nothing of Runs."""
