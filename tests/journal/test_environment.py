"""What the journal needs of its environment, and says when that is wrong."""

from pathlib import Path

import pytest

import rolecall
from clerk import clerk
from rolecall._internal.store.cipher import Cipher


def pay(order):
    return "paid"


def run_gated(tmp_path):
    return rolecall.Gate({}, store=str(tmp_path / "runs.db"), wait=True).run(clerk, (pay, "A1"))


def test_a_resume_wait_that_is_no_number_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("ROLECALL_RESUME_WAIT", "10s")
    with pytest.raises(rolecall.RolecallError, match="ROLECALL_RESUME_WAIT: expected a number of seconds, not '10s'"):
        run_gated(tmp_path)


def test_the_resume_wait_may_be_zero(tmp_path, monkeypatch):
    monkeypatch.setenv("ROLECALL_RESUME_WAIT", "0")
    assert run_gated(tmp_path).value == ["paid"]


def test_a_user_without_a_home_folder_is_told_to_set_the_key(monkeypatch):
    def no_home():
        raise RuntimeError("Could not determine home directory.")

    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.delenv("ROLECALL_JOURNAL_KEY", raising=False)
    monkeypatch.setattr(Path, "home", no_home)
    with pytest.raises(rolecall.RolecallError, match=r"no home folder.*set ROLECALL_JOURNAL_KEY"):
        Cipher(creates_key=True)
