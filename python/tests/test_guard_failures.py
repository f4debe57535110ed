"""The guard's bytes, limits and failures, before a server that says what it is told to."""

import gzip
import json
import re
import socket
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
import trustme
from conftest import COLLOQUY

META = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
RESULT = '{ "jsonrpc":"2.0",  "id":1, "result":{"text":"\\u00e9 é", "n":1.50} }'
PROGRESS = 'data: {"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1,"progress":1}}\r\n\r\n'


def call(reply="", **params):
    return {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"reply": reply, "_meta": {**META, "progressToken": 1}, **params},
    }


class Parrot(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.seen.append((self.path, self.headers, body))
        params = json.loads(body)["params"] if body.startswith(b"{") else {"reply": "no"}
        reply = params["reply"].encode()
        self.send_response(200)
        usual = [("content-type", "text/event-stream" if b"data:" in reply else "application/json")]
        for name, value in params.get("headers", usual):
            self.send_header(name, value)
            reply = gzip.compress(reply) if value == "gzip" else reply
        self.send_header("content-length", str(len(reply) + ("then" in params)))
        self.end_headers()
        self.wfile.write(reply)
        if params.get("then") == "hang":
            self.rfile.read(1)
        self.close_connection = "then" in params

    def log_message(self, *_):
        pass


@pytest.fixture
def upstream():
    with ThreadingHTTPServer(("127.0.0.1", 0), Parrot) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}/mcp"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("flags", [[], ["--enforce"]])
def test_bytes_pass_as_they_are_and_secrets_are_not_recorded(guard, upstream, tmp_path, flags):
    own = guard(
        "std::mcp", "--upstream", upstream.url, "--trace", tmp_path / "t", "--redact=card.number", "--metrics=0", *flags
    )
    for reply in [RESULT, f": hello\r\n\r\n{PROGRESS}id: 7\nevent: message\ndata: {RESULT}\n\n"]:
        hidden = {"text": '{"pwd": "sesame5"}', "tokens": ["sesame6"], "env": [{"name": "JWT", "value": "sesame7"}]}
        request = call(reply, apiKey="sesame1", card={"number": "sesame2", "name": "Ada"}, **hidden)
        body = json.dumps(request, indent=1).encode()
        assert (
            httpx.post(own.url + "?key=sesame3", content=body, headers={"authorization": "Bearer sesame4"}).text
            == reply
        )
        path, headers, received = upstream.seen[-1]
        assert (path, headers["authorization"], received) == ("/mcp?key=sesame3", "Bearer sesame4", body)
    metrics = httpx.get(own.wait_for(r"metrics are at (\S+)")[1]).text
    assert 'colloquy_guard_messages_total{from="server"} 3\n' in metrics and "colloquy_guard_failed 0\n" in metrics
    assert own.stop()[0] == 0
    assert "sesame" not in (tmp_path / "t").read_text() and "Ada" in (tmp_path / "t").read_text()


def test_a_redacted_object_is_the_same_in_any_key_order(guard, upstream, tmp_path):
    own = guard("std::mcp", "--upstream", upstream.url, "--trace", tmp_path / "t", "--redact=card")
    for card in [{"a": 1, "b": {"c": 2, "d": 3}}, {"b": {"d": 3, "c": 2}, "a": 1}, {"a": 1, "b": {"c": 3, "d": 2}}]:
        httpx.post(own.url, json=call(RESULT, card=card))
    assert own.stop()[0] == 0
    first, reordered, other = re.findall(r'"card":"(redacted-\w+)"', (tmp_path / "t").read_text())
    assert first == reordered != other


def test_each_mishap_is_logged_and_leaves_another_stream_alone(guard, upstream):
    own = guard("std::mcp", "--upstream", upstream.url, "--enforce")
    with httpx.stream("POST", own.url, json=call(PROGRESS, then="hang")) as lasting:
        assert next(lines := lasting.iter_lines()).startswith("data:")
        assert httpx.post(own.url, content=b"\xff not JSON").json()["error"]["code"] == -32700
        own.wait_for("client in exchange 2 has sent something that is no JSON object.*refused")
        assert httpx.post(own.url, json=call(padding="x" * (16 << 20)), timeout=60).status_code == 413
        own.wait_for("larger than the limit of 16 MiB")
        with pytest.raises(httpx.RemoteProtocolError):
            httpx.post(own.url, json=call(PROGRESS, then="die"))
        own.wait_for("the server in exchange 4 is lost")
        assert httpx.post(own.url, json=call(f"data: {RESULT}\n\n" * 2)).text == f"data: {RESULT}\n\n"
        assert httpx.post(own.url, json=call('{"id":1,"result":{}}')).json()["error"]["code"] == -32603
        assert len(upstream.seen) == 4 and "exchange 1" not in own.path.read_text()
        lines.close()
    own.wait_for("the client in exchange 1 has left")
    assert httpx.post(own.url, json=call(RESULT)).text == RESULT


STREAM = ("content-type", "text/event-stream")


@pytest.mark.parametrize(
    ("headers", "form"),
    [
        ([STREAM], "{}"),
        ([STREAM, ("connection", "content-type")], "{}"),
        ([("content-type", 'application/json; x="text/event-stream"')], " \n{}"),
        ([("content-type", "application/json"), STREAM], "data: {}\n\n"),
        ([STREAM, ("content-encoding", "gzip")], "data: {}\n\n"),
        ([("content-type", "application/json"), ("content-encoding", "gzip")], "{}"),
    ],
)
def test_no_label_gets_a_response_past_the_judge(guard, upstream, headers, form):
    reply = form.format('{"id":1,"result":{"text":"sesame"}}')
    watching, enforcing = (guard("std::mcp", "--upstream", upstream.url, *flags) for flags in [[], ["--enforce"]])
    assert httpx.post(watching.url, json=call(reply, headers=headers)).text == reply
    assert "sesame" not in httpx.post(enforcing.url, json=call(reply, headers=headers)).text
    assert watching.stop()[0] != 0 and enforcing.stop()[0] != 0
    assert upstream.seen[-1][1]["accept-encoding"] == "identity"


def test_watching_passes_even_what_it_cannot_judge(guard, upstream):
    own = guard("std::mcp", "--upstream", upstream.url)
    assert httpx.post(own.url, content=b"not JSON").text == "no"
    assert httpx.post(own.url, json=call(RESULT, padding="x" * (17 << 20)), timeout=60).text == RESULT
    assert httpx.post(own.url, json=call(2 * PROGRESS)).text == 2 * PROGRESS
    status, log = own.stop()
    assert status == 1 and log.count("passes unjudged") == 3 and "1 violation" in log, log


def test_it_talks_only_to_its_upstream(guard, upstream):
    own = guard("std::mcp", "--upstream", upstream.url)
    with socket.create_server(("127.0.0.1", 0)) as other, httpx.Client(proxy=own.url) as client:
        assert (
            client.post(f"http://127.0.0.1:{other.getsockname()[1]}/else", json=call(RESULT), timeout=10).text == RESULT
        )
    assert httpx.post(own.url, json=call(RESULT), headers={"host": "rebound.example"}).status_code == 421
    assert [path for path, *_ in upstream.seen] == ["/else"]


@pytest.mark.parametrize("is_trusted", [True, False])
def test_an_https_upstream_needs_a_trusted_certificate(guard, upstream, tmp_path, monkeypatch, is_trusted):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    upstream.get_request = lambda: (context.wrap_socket(upstream.socket.accept()[0], server_side=True), ("", 0))
    (authority if is_trusted else trustme.CA()).cert_pem.write_to_path(tmp_path / "roots.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "roots.pem"))
    own = guard("std::mcp", "--upstream", upstream.url.replace("http", "https"))
    for reply in [RESULT, RESULT + " " * 200_000, f"{PROGRESS}data: {RESULT}\n\n"]:
        response = httpx.post(own.url, json=call(reply))
        assert response.text == reply if is_trusted else response.status_code == 502
    assert ("certificate" in own.stop()[1]) != is_trusted


def test_a_connection_that_an_https_upstream_has_closed_is_not_used_again(guard, tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "roots.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "roots.pem"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(10)
        own = guard("std::mcp", "--upstream", f"https://127.0.0.1:{listener.getsockname()[1]}")
        with socket.create_connection(("127.0.0.1", int(own.url.rsplit(":")[-1])), timeout=10) as client:
            for _ in range(60):
                client.sendall(b"GET / HTTP/1.1\r\nhost: localhost\r\n\r\n")
                with context.wrap_socket(listener.accept()[0], server_side=True) as link:
                    link.recv(4096)
                    link.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
                    assert client.recv(4096).startswith(b"HTTP/1.1 204")


def test_an_upstream_that_is_not_there_is_a_bad_gateway(guard):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        own = guard("std::mcp", "--upstream", f"http://127.0.0.1:{closed.getsockname()[1]}")
        assert httpx.post(own.url, json=call()).status_code == 502
    own.wait_for("is lost: .*refused")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("fate", ["pass", "block"])
def test_a_trace_that_cannot_be_written_does_as_it_is_told(guard, upstream, fate):
    own = guard("std::mcp", "--upstream", upstream.url, "--trace=/dev/full", f"--on-failure={fate}")
    for _ in range(2):
        assert ("error" in httpx.post(own.url, json=call(RESULT)).json()) == (fate == "block")
        own.wait_for("the guard has failed")
    assert own.stop()[0] == 2 and len(upstream.seen) == (2 if fate == "pass" else 0)


def test_pipes_keep_bytes_and_tell_of_a_server_that_dies():
    server = f"import sys; print(sys.stdin.readline() and {RESULT!r}); print('starting up'); sys.exit(7)"
    lines = "x" * (17 << 20) + "\n" + json.dumps(call()) + "\r\n"
    command = [COLLOQUY, "guard", "std::mcp", "--enforce", "--", sys.executable, "-c", server]
    done = subprocess.run(command, input=lines, capture_output=True, encoding="utf-8", timeout=60)
    assert done.stdout.split("\n")[1:] == [RESULT, ""] and "-32700" in done.stdout
    assert done.returncode == 2 and all(part in done.stderr for part in ["16 MiB", "no JSON object", "exit status: 7"])


@pytest.mark.parametrize("result", ["'\"' + 'x' * (17 << 20) + '\"'", "'[' * 200 + ']' * 200", "r'\"\\ud83d\"'"])
def test_a_response_that_cannot_be_judged_becomes_an_error_to_its_request(result):
    server = f"""input(); print('{{"jsonrpc":"2.0","id":1,"result":' + {result} + '}}')"""
    command = [COLLOQUY, "guard", "std::mcp", "--enforce", "--", sys.executable, "-c", server]
    done = subprocess.run(command, input=json.dumps(call()) + "\n", capture_output=True, encoding="utf-8", timeout=60)
    answer = json.loads(done.stdout)
    assert (answer["id"], answer["error"]["code"], done.returncode) == (1, -32603, 2)
