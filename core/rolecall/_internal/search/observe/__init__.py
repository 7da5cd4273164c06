"""What runs inside a try: made-up replies, tracing, marks and flows."""
