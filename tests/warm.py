"""Starts a test's Python by forking a server that has imported Rolecall and the frameworks, which saves seconds each time.

There is one server for each set of frameworks, so a command never finds one loaded that its app does not import.
"""

import atexit
import gc
import os
import pickle
import pkgutil
import runpy
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from pathlib import Path

_servers = {}


def skip_certificates():
    """Each new HTTP client would read all the authorities' certificates, and no test speaks TLS."""
    ssl.SSLContext.load_verify_locations = ssl.SSLContext.load_default_certs = lambda *args, **options: None


def run(args, libraries, folder, env, stdin, timeout):
    """As `subprocess.run` would run Python with these arguments. Returns its status, output and errors."""
    if libraries not in _servers:
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        command = [sys.executable, "-P", __file__, *libraries]
        with theirs:
            _servers[libraries] = ours, subprocess.Popen(command, stdin=theirs, stdout=subprocess.DEVNULL)
    (read_in, write_in), (read_out, write_out), (read_err, write_err) = os.pipe(), os.pipe(), os.pipe()
    reply, theirs = socket.socketpair()
    with theirs:
        socket.send_fds(_servers[libraries][0], [b"run"], [read_in, write_out, write_err, theirs.fileno()])
    for descriptor in (read_in, write_out, write_err):
        os.close(descriptor)
    with reply, reply.makefile("rb") as replies, ThreadPoolExecutor() as threads:
        reply.sendall(pickle.dumps((args, str(folder), env)))
        pid = pickle.load(replies)
        threads.submit(_write, write_in, stdin)
        results = [
            threads.submit(pickle.load, replies),
            *(threads.submit(_read, each) for each in (read_out, read_err)),
        ]
        try:
            return [each.result(timeout) for each in results]
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)
            raise


def _write(descriptor, data):
    with suppress(BrokenPipeError), open(descriptor, "wb") as file:
        file.write(data)


def _read(descriptor):
    with open(descriptor, "rb") as file:
        return file.read()


def _serve(libraries):
    import rolecall._internal

    gc.disable()
    skip_certificates()
    parts = [each.name for each in pkgutil.walk_packages(rolecall._internal.__path__, "rolecall._internal.")]
    with tempfile.TemporaryDirectory() as home:
        os.environ["HOME"] = home
        for name in (*parts, *libraries):
            with suppress(ImportError):  # an extra, or a module that this version lacks
                import_module(name)
    gc.freeze()
    gc.enable()
    requests = socket.socket(fileno=os.dup(0))
    while descriptors := socket.recv_fds(requests, 3, 4)[1]:  # until the tests have ended
        with socket.socket(fileno=descriptors.pop()) as reply, reply.makefile("rb") as request:
            args, folder, env = pickle.load(request)
            if (pid := os.fork()) == 0:
                request.close(), reply.close(), requests.close()
                _become(descriptors, args, folder, env)
            for descriptor in descriptors:
                os.close(descriptor)
            reply.sendall(pickle.dumps(pid))
            reply.sendall(pickle.dumps(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])))


def _become(descriptors, args, folder, env):
    os.setpgid(0, 0)
    for stream, descriptor in enumerate(descriptors):
        os.dup2(descriptor, stream)
        os.close(descriptor)
    sys.stdin = sys.__stdin__ = open(0, closefd=False)  # noqa: SIM115
    sys.stdout = sys.__stdout__ = open(1, "w", closefd=False)  # noqa: SIM115
    sys.stderr = sys.__stderr__ = open(2, "w", buffering=1, errors="backslashreplace", closefd=False)  # noqa: SIM115
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    atexit._clear()
    try:
        _main(args)
        status = 0
    except SystemExit as ended:
        status = ended.code or 0
        if not isinstance(status, int):
            print(status, file=sys.stderr)
            status = 1
    except BaseException:
        traceback.print_exc()
        status = 1
    threading._shutdown()
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    os._exit(status)


def _main(args):
    """What `python` does with its arguments."""
    if args[0] == "-P":
        args = args[1:]
    else:
        sys.path.insert(0, os.getcwd() if args[0] in ("-c", "-m") else str(Path(args[0]).resolve().parent))
    if args[0] == "-m":
        sys.argv = args[1:]
        runpy.run_module(args[1], run_name="__main__", alter_sys=True)
        return
    main = sys.modules["__main__"] = type(sys)("__main__")
    if args[0] == "-c":
        sys.argv = ["-c", *args[2:]]
        exec(compile(args[1], "<string>", "exec"), vars(main))
    else:
        sys.argv, main.__file__ = args, os.path.abspath(args[0])
        exec(compile(Path(args[0]).read_bytes(), main.__file__, "exec"), vars(main))


if __name__ == "__main__":
    _serve(sys.argv[1:])
