"""Drives a stock Firefox through Marionette, its own protocol. Playwright needs a patched build."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager

_ELEMENT = "element-6066-11e4-a52e-4f735466cecf"
ENTER, BACKSPACE = "\ue007", "\ue003"


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self.send("NewSession", timeouts={"implicit": 30_000})

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))

    def send(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert error is None, error
        return result and result.get("value")

    def on(self, selector, command, **parameters):
        found = self.send("FindElement", using="css selector", value=selector)
        return self.send(command, id=found[_ELEMENT], **parameters)


def once(condition):
    """Waits for a value that is true."""
    for _ in range(1200):
        if found := condition():
            return found
        time.sleep(0.05)
    raise TimeoutError


@contextmanager
def firefox(program, profile):
    """Downloads go into the profile's folder."""
    preferences = {
        "marionette.port": 0,
        "browser.download.folderList": 2,
        "browser.download.dir": str(profile),
        "network.dns.disabled": True,
    }
    profile.mkdir()
    (profile / "user.js").write_text(
        "".join(f'user_pref("{name}", {json.dumps(value)});\n' for name, value in preferences.items())
    )
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            note = profile / "MarionetteActivePort"
            port = int(once(lambda: note.exists() and note.read_text()))
            with socket.create_connection(("127.0.0.1", port), 60) as link, link.makefile("rwb") as stream:
                yield Firefox(stream)
        finally:
            process.terminate()
