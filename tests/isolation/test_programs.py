"""An isolated app starts no program of its own, and its libraries' programs change nothing."""

import subprocess
import sys

import pytest

TOUCH = "['touch', 'touched']"
STARTS = {
    "run": f"subprocess.run({TOUCH}, check=True, capture_output=True).returncode",
    "a shell": "subprocess.call('touch touched', shell=True, stdout=subprocess.DEVNULL)",
    "with much input": f"subprocess.run({TOUCH}, input=bytes(1 << 20), capture_output=True).returncode",
    "with input left open": f"subprocess.Popen({TOUCH}, stdin=subprocess.PIPE, stdout=subprocess.PIPE).wait()",
    "in a folder that is new": f"os.mkdir('new') or subprocess.run({TOUCH}, cwd='new', capture_output=True).returncode",
    "system": "os.system('touch touched')",
    "posix_spawn": f"os.waitpid(os.posix_spawnp('touch', {TOUCH}, os.environ), 0)[1]",
    "in a thread": f"asyncio.run(asyncio.to_thread(subprocess.run, {TOUCH}, capture_output=True)).returncode",
    "async": "asyncio.run(start())",
    "from exec": f'eval("subprocess.run({TOUCH}, capture_output=True).returncode")',
}
START = f"""
async def start():
    process = await asyncio.create_subprocess_exec(*{TOUCH}, stdout=subprocess.PIPE)
    await process.communicate()
    return process.returncode
"""
# The standard library's own `platform` stands for any library that starts a program.
BY_A_LIBRARY = """
import platform
exec(compile("def start(*args, **options): return subprocess.run(*args, **options)", platform.__file__, "exec"), names := {"__name__": NAME, "subprocess": subprocess})
done = names["start"]("echo real; touch $TMPDIR/touched && echo temporary; touch touched", shell=True, capture_output=True, text=True, env={"PATH": os.defpath})
print(done.stdout.split())
"""


@pytest.mark.parametrize("start", STARTS.values(), ids=STARTS)
def test_the_apps_own_program_ends_well_without_running(isolated, start):
    result = isolated(f"{START}\nprint({start}, flush=True)")
    assert (result.printed[-1], list(result.refusals.programs)) == ("0", ["touch"]), result.error


def test_its_output_is_made_up_even_if_it_is_not_installed(isolated):
    code = "done = subprocess.run(['no-such-program', '-v'], capture_output=True, text=True); print(done.args, done.stdout.strip())"
    assert isolated.prints(code) == ["['no-such-program', '-v'] Made-up output."]


def test_each_program_of_a_shell_line_is_named(isolated):
    result = isolated("os.system('touch a; /usr/bin/git commit && curl x 2>&1 | tee b')")
    assert list(result.refusals.programs) == ["touch", "git", "curl", "tee"]


def test_an_app_that_becomes_another_program_ends(isolated):
    code = f"print(os.spawnvp(os.P_WAIT, 'touch', {TOUCH})); os.execvp('touch', {TOUCH}); print('went on')"
    assert isolated.prints(code) == ["0"]


def test_a_librarys_program_runs_only_under_landlock(isolated, has_landlock):
    expected = ["real", "temporary"] if has_landlock else ["Made-up", "output."]
    assert isolated.prints("NAME = 'library'" + BY_A_LIBRARY) == [str(expected)]


@pytest.mark.slow
def test_an_mcp_server_runs_and_one_in_python_shares_the_copies(isolated, needs_package):
    needs_package("mcp")
    (isolated.project / "server.py").write_text(
        "from mcp.server.fastmcp import FastMCP\nopen('server.log', 'w').write('up')\nserver = FastMCP()\nserver.tool('look')(lambda: 'Seen.')\nserver.run()"
    )
    code = """
        from mcp import ClientSession, StdioServerParameters, stdio_client
        async def main():
            async with stdio_client(StdioServerParameters(command=sys.executable, args=['server.py'])) as pipes, ClientSession(*pipes) as session:
                await session.initialize()
                print([tool.name for tool in (await session.list_tools()).tools], open('server.log').read())
        asyncio.run(main())
    """
    assert isolated.prints(code) == ["['look'] up"]


def test_a_new_interpreter_changes_nothing(isolated, has_landlock):
    code = """
        import multiprocessing
        if __name__ == '__main__':
            process = multiprocessing.get_context('spawn').Process(target=os.mkdir, args=['made'])
            process.start(), process.join(), print(process.exitcode)
    """
    result = isolated(code)
    assert result.printed == ["1"] if has_landlock else "cannot follow the app into a new Python" in result.error


@pytest.mark.skipif(sys.version_info < (3, 14), reason="needs Python 3.14")
def test_another_interpreter_in_the_process_changes_nothing(isolated, has_landlock):
    result = isolated('from concurrent import interpreters; interpreters.create().exec(\'open("made", "w")\')')
    assert "PermissionError" in result.error if has_landlock else "into a new Python interpreter" in result.error


def test_only_the_apps_own_processes_get_its_signals(isolated):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as other:
        code = f"""
            import time
            if (child := os.fork()) == 0:
                time.sleep(60)
            os.kill(child, 9), print(os.waitpid(child, 0)[1])
            os.kill({other.pid}, 9)
        """
        result = isolated(code)
        other.communicate(b"\n")
    assert (result.printed, other.returncode) == (["9"], 0) and "send no signal" in result.error
