"""Real git servers on loopback, and a look at what a sync leaves running."""

import base64
import getpass
import math
import os
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit


def program(path, script):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def running_in(folder):
    """The processes that work inside `folder`, as git and its children do in a vault."""
    if sys.platform != "linux":
        listing = subprocess.run(["lsof", "-d", "cwd", "-Fpn"], capture_output=True, text=True)
        rows = re.findall(r"(?m)^p(\d+)\n(?:f.*\n)?n(.*)", listing.stdout)
        return [int(pid) for pid, place in rows if Path(place).is_relative_to(folder)]
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with suppress(OSError):
            if link.readlink().is_relative_to(folder):
                found.append(int(link.parent.name))
    return found


class Backend(BaseHTTPRequestHandler):
    """`git http-backend` behind Basic authentication."""

    def do_GET(self):
        server = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        password = login.decode().partition(":")[2]
        time.sleep(server.delay)
        if password and password not in server.offered:
            server.offered.append(password)
        if server.moved_to:
            return self.answer(302, [("Location", server.moved_to + self.path)])
        if password in server.readers and "receive-pack" in self.path:
            return self.answer(403)
        if server.password and password not in (server.password, *server.readers):
            return self.answer(401, [("WWW-Authenticate", 'Basic realm="git"')])
        if server.status:
            return self.answer(server.status, [("Content-Type", "text/plain")], server.text)
        if self.command == "GET" and "receive-pack" in self.path:
            server.before_push()
        path, _, query = self.path.partition("?")
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "tester",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        done = subprocess.run(
            ["git", "http-backend"], input=body, env=env, capture_output=True, timeout=60
        )
        if path.endswith("receive-pack") and (server.lose_answers or server.loses_this()):
            return None
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return self.answer(int(headers.pop("Status", "200")[:3]), headers.items(), content)

    do_POST = do_GET

    def answer(self, status, headers=(), content=b""):
        self.send_response(status)
        for name, value in (*headers, ("Content-Length", len(content))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def http_server(repository):
    """Its attributes stage faults, and `offered` lists the passwords that it was sent."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Backend) as server:
        server.root, server.offered, server.readers = repository.parent, [], []
        server.password = server.status = server.moved_to = server.lose_answers = None
        server.before_push, server.text = lambda: None, b""
        server.delay, server.loses_this = 0, lambda: False
        server.site = f"http://127.0.0.1:{server.server_port}"
        server.url = f"{server.site}/{repository.name}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Link:
    """A slow line to a server on loopback. After `allowance` bytes it carries nothing more."""

    def __init__(self, url):
        port = urlsplit(url).port
        self.rate = self.allowance = math.inf
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self.url = url.replace(f":{port}/", f":{self._listener.getsockname()[1]}/")
        threading.Thread(target=self._serve, args=[port], daemon=True).start()

    def _serve(self, port):
        with suppress(OSError):
            while True:
                ends = self._listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                self._sockets += ends
                for way in (ends, ends[::-1]):
                    threading.Thread(target=self._carry, args=way, daemon=True).start()

    def _carry(self, source, sink):
        with suppress(OSError):
            while data := source.recv(2048):
                self.allowance -= len(data)
                if self.allowance < 0:
                    return
                time.sleep(len(data) / self.rate)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def close(self):
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()


def keygen(path, passphrase=""):
    path.unlink(missing_ok=True)
    command = ["ssh-keygen", "-q", "-t", "ed25519", "-a", "1", "-N", passphrase, "-f", path]
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
    return Path(f"{path}.pub").read_text()


class Sshd:
    """OpenSSH with throw-away keys, started for each connection as inetd would."""

    def __init__(self, sshd, folder, repository):
        self.key, self.known_hosts = folder / "key", folder / "known_hosts"
        self.authorized, self.client_config = folder / "authorized", folder / "ssh_config"
        self.authorized.write_text(keygen(self.key))
        self.known_hosts.write_text("vault-host " + keygen(folder / "host"))
        (folder / "sshd_config").write_text(
            f"HostKey {folder}/host\nAuthorizedKeysFile {self.authorized}\nStrictModes no\n"
            f"UsePAM no\nPermitUserRC no\nSetEnv HOME={folder}\nKexAlgorithms curve25519-sha256\n"
            "AcceptEnv GIT_PROTOCOL\n"
        )
        # ssh finds ~/.ssh without HOME, so every file is named.
        self.client_config.write_text(
            f"IdentityFile {self.key}\nIdentitiesOnly yes\nIdentityAgent none\n"
            f"UserKnownHostsFile {self.known_hosts}\nGlobalKnownHostsFile /dev/null\n"
            "HostKeyAlias vault-host\n"
        )
        self._command = [sshd, "-i", "-f", folder / "sshd_config", "-E", folder / "log"]
        self._sessions = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        port = self._listener.getsockname()[1]
        self.url = f"ssh://{getpass.getuser()}@127.0.0.1:{port}{repository}"
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        with suppress(OSError):
            while True:
                with self._listener.accept()[0] as peer:
                    self._sessions.append(subprocess.Popen(self._command, stdin=peer, stdout=peer))

    def close(self):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        for session in self._sessions:
            session.kill()
            session.wait()
