"""What a spawned worker runs. Its standard input and output are its channel."""

import gc
import os
import pickle
import sys

if __name__ == "__main__":
    gc.disable()  # until the libraries are loaded
    from rolecall._internal.runner.worker.channel import Channel
    from rolecall._internal.runner.worker.serving import serve_alone

    with open(sys.argv[1], "rb") as saved:
        setup = pickle.load(saved)
    serve_alone(setup, Channel(os.dup(0), os.dup(1)), int(sys.argv[2]))
