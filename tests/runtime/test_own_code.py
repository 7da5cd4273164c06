def test_telling_the_apps_code_from_a_library_loads_no_adapter(shell):
    """It is done inside import hooks, which would meet an adapter that is half imported."""
    shell.is_cold = True
    code = """
import sys
from rolecall._internal.runtime.own_code import is_own
print(is_own("/app/main.py"), [name for name in sys.modules if name.startswith("rolecall_")])
import rolecall_autogen
print(is_own(rolecall_autogen.__file__))"""
    assert shell.python("-c", code).out.splitlines() == ["True []", "False"]
