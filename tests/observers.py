"""A small observer for tests of the workers. A spawned worker finds it through PYTHONPATH."""

import builtins
import io
import sys

from rolecall._internal.backends.script import Script


class Printed:
    """Its report is the lines that the app has printed. The app may call `stop(why)`."""

    def backend(self, script, role_names):
        return Script(script or {"default": "Fine."}, role_names)

    def watch(self, session, stop):
        sys.stdout = self.text = io.StringIO()
        builtins.stop = stop

    def turn_begins(self, text, is_second_session):
        pass

    def turn_gave(self, kind, value):
        pass

    def report(self):
        return self.text.getvalue().splitlines()

    def close(self):
        del builtins.stop
