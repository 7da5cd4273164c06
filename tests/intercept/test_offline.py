import gc
import weakref

import httpx
import pytest

import rolecall


@pytest.mark.parametrize("target", ["model.invalid:443", "dns:///model.invalid"])
def test_offline_a_grpc_channel_to_another_machine_leads_nowhere(target):
    """A channel connects only at its first call, and none is made."""
    grpc = pytest.importorskip("grpc")
    with rolecall.capture(script={}) as recorder:
        channels = grpc.secure_channel(target, grpc.ssl_channel_credentials()), grpc.insecure_channel("127.0.0.1:9")
    far, near = (each._channel.target().decode() for each in channels)
    assert (far.endswith("/dev/null"), near.endswith("127.0.0.1:9")) == (True, True)
    assert recorder.warnings == ["a connection to model.invalid was refused: the run is offline (see --allow-network)"]


def test_large_requests_do_not_wait_for_the_collector():
    alive, thresholds = weakref.WeakSet(), gc.get_threshold()
    asked = {"model": "gpt-4.1-mini", "messages": [{"role": "user", "content": "word " * 25_000}]}
    gc.set_threshold(10**9)
    try:
        with rolecall.capture(script={"default": "Fine."}), httpx.Client() as client:
            for _ in range(50):
                alive.add(client.post("http://127.0.0.1:9/v1/chat/completions", json=asked).request)
        assert len(alive) < 25
    finally:
        gc.set_threshold(*thresholds)
