"""One module for each model API: its paths, messages, tools, usage and framing."""
