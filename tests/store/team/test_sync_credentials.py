"""A job's own credentials, against git's HTTP server on loopback."""

import base64
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.project import contents
from support.team import Origin

TOKEN = "hush-4f9c2e7b"
BASIC = base64.b64encode(f"job:{TOKEN}".encode()).decode()


class GitHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        # As GitHub does, it refuses a header that is sent twice.
        if self.headers.get_all("Authorization") != [f"Basic {BASIC}"]:
            self.wfile.write(b'HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm="git"\r\nContent-Length: 0\r\n\r\n')
            return
        path, _, query = self.path.partition("?")
        request = {
            "GIT_PROJECT_ROOT": str(self.server.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "job",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "PATH": os.environ["PATH"],
        }
        reply = subprocess.run(["git", "http-backend"], input=body, env=request, capture_output=True).stdout
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + reply)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def host(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), GitHandler) as server:
        server.folder = tmp_path
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_job_syncs_with_the_credentials_of_its_checkout_and_keeps_none(tmp_path, host):
    origin = Origin(tmp_path)
    origin.found()
    header = (f"http.http://{host}/.extraheader", f"AUTHORIZATION: Basic {BASIC}")
    jobs = {name: origin.clone(name, "--depth=1") for name in ("header", "include", "url")}
    for job in jobs.values():
        job.git("remote", "set-url", "origin", f"http://{host}/origin.git")
    assert "Could not fetch" in jobs["header"].json("sync", code=3)["problem"]
    jobs["url"].git("remote", "set-url", "origin", f"http://job:{TOKEN}-old@{host}/origin.git")
    refused = jobs["url"].cli("sync")
    assert refused.code == 3
    assert TOKEN not in refused.out + refused.err

    jobs["header"].git("config", *header)
    jobs["include"].git("config", f"--file={tmp_path}/credentials", *header)
    jobs["include"].git("config", f"includeIf.gitdir:{jobs['include'].folder}/.git.path", tmp_path / "credentials")
    jobs["url"].git("remote", "set-url", "origin", f"http://job:{TOKEN}@{host}/origin.git")
    for job in jobs.values():
        job.json("sync")
        run = job.run()["run"]
        job.json("sync")
        assert run in origin.runs()
        kept = b"".join([*contents(job.store).values(), *contents(job.folder / ".git/giteval").values()])
        assert TOKEN.encode() not in kept
        assert BASIC.encode() not in kept
