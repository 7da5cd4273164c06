"""A verdict as data. CI runs this on pydantic 2.11 too, where it takes another way."""

import json

from rolecall import Verdict


def test_a_verdict_has_the_key_error_only_if_it_has_an_error():
    passed = {"source": None, "status": "pass", "findings": [], "warnings": [], "reasons": []}
    for verdict, expected in (
        (Verdict(status="pass"), passed),
        (Verdict(status="error", error="unreadable"), passed | {"status": "error", "error": "unreadable"}),
    ):
        assert verdict.model_dump() == json.loads(verdict.model_dump_json()) == expected
