"""What an app is, as far as its tries show: its turns, prompts, gates and limits."""
