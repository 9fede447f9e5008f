"""A stand-in for a kubelet, which runs each pod's command as a process under a terminal.

    kubelet.py SERVERS_DIR NODE

It registers the node, follows the pods that the scheduler gives it, reports their status, and
serves their logs and terminals to the API server. Only the image `gc-agent` can be "pulled": that
is this machine, with this process's PATH. It sends no heartbeats. When its standard input ends, it
kills what it runs and ends too.
"""

import base64
import contextlib
import datetime
import fcntl
import hashlib
import http.client
import http.server
import json
import os
import pathlib
import re
import signal
import ssl
import struct
import subprocess
import sys
import termios
import threading
import time
import urllib.parse

SERVERS, NODE = pathlib.Path(sys.argv[1]), sys.argv[2]
TRUST = ssl.create_default_context(cafile=SERVERS / "ca.pem")
WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
STDIN, STDOUT, STATUS, RESIZE, CLOSE = 0, 1, 3, 4, 255

containers = {}
starting = threading.Lock()


def request(method, path, body=None):
    port = int((SERVERS / "apiserver.port").read_text())
    connection = http.client.HTTPSConnection("127.0.0.1", port, context=TRUST)
    headers = {
        "Authorization": f"Bearer {(SERVERS / 'password').read_text()}",
        "Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json",
        "Connection": "close",
    }
    connection.request(method, f"/api/v1/{path}", body and json.dumps(body), headers)
    return connection.getresponse()


def call(method, path, body=None):
    """The answer, or None for a refusal. An outage is waited out."""
    while True:
        with contextlib.suppress(OSError, http.client.HTTPException):
            response = request(method, path, body)
            if response.status < 500 and response.status != 429:
                return json.load(response) if response.status < 300 else None
        time.sleep(0.2)


def now():
    return datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def expand(text, env):
    """Replaces `$(NAME)` and halves `$$`, as Kubernetes does."""

    def replacement(found):
        return env.get(found[1], found[0]) if found[1] else "$"

    return re.sub(r"\$\$|\$\(([^)]+)\)", replacement, text)


def in_background(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


class Container:
    def __init__(self, pod):
        self.metadata, (self.spec,) = pod["metadata"], pod["spec"]["containers"]
        self.namespace = f"namespaces/{self.metadata['namespace']}"
        self.path = f"{self.namespace}/pods/{self.metadata['name']}"
        self.process = self.terminal = None
        self.log, self.viewers = [], []
        self.is_deleted, self.has_ended = False, threading.Event()
        in_background(self.run)

    def report(self, phase, state):
        ready = "running" in state
        kinds = ["ContainersReady", "Ready"]
        container = {"name": self.spec["name"], "image": self.spec["image"], "imageID": ""}
        status = {
            "phase": phase,
            "conditions": [{"type": kind, "status": str(ready)} for kind in kinds],
            "containerStatuses": [container | {"ready": ready, "restartCount": 0, "state": state}],
        }
        patch = {"metadata": {"uid": self.metadata["uid"]}, "status": status}
        call("PATCH", f"{self.path}/status", patch)

    def run(self):
        name = self.spec["envFrom"][0]["secretRef"]["name"]
        secret = call("GET", f"{self.namespace}/secrets/{name}")
        if self.spec["image"] != "gc-agent":
            self.wait("ErrImagePull", f"failed to pull image {self.spec['image']}")
        elif secret is None:
            self.wait("CreateContainerConfigError", f'secret "{name}" not found')
        else:
            env = {key: base64.b64decode(it).decode() for key, it in secret["data"].items()}
            self.execute({"PATH": os.environ["PATH"]} | env)
        self.has_ended.set()

    def wait(self, reason, message):
        self.report("Pending", {"waiting": {"reason": reason, "message": message}})

    def execute(self, env):
        for variable in self.spec["env"]:
            env[variable["name"]] = expand(variable.get("value", ""), env)
        command = ["setsid", "--ctty", *(expand(word, env) for word in self.spec["command"])]
        with starting:
            if self.is_deleted:
                return
            self.terminal, inner = os.openpty()
            streams = {"stdin": inner, "stdout": inner, "stderr": inner}
            self.process = subprocess.Popen(command, env=env, cwd="/", **streams)
            os.close(inner)
        reader = threading.Thread(target=self.read_output, daemon=True)
        reader.start()
        self.report("Running", {"running": {"startedAt": now()}})
        code = self.process.wait()
        self.kill()
        reader.join()
        os.close(self.terminal)
        ended = {"exitCode": code if code >= 0 else 128 - code, "reason": "Completed"}
        if code:
            output = b"".join(line for _, line in self.log[-80:])[-2048:]
            ended |= {"reason": "Error", "message": output.decode(errors="replace")}
        self.report("Failed" if code else "Succeeded", {"terminated": ended})

    def read_output(self):
        """A line reaches the log only when it is whole, or the container has ended."""
        partial = b""
        with contextlib.suppress(OSError):
            while output := os.read(self.terminal, 65536):
                for viewer in list(self.viewers):
                    viewer.send(STDOUT, output)
                *lines, partial = (partial + output).split(b"\n")
                self.log += [(now(), line + b"\n") for line in lines]
        self.log += [(now(), partial)] if partial else []
        for viewer in list(self.viewers):
            viewer.end()

    def kill(self):
        if self.process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)

    def delete(self, grace):
        with starting:
            if self.is_deleted:
                return
            self.is_deleted = True
        if self.process:
            self.process.terminate()
        if not self.has_ended.wait(grace):
            self.kill()
            self.has_ended.wait()
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": self.metadata["uid"]}}
        call("DELETE", self.path, options)


def sync(pod):
    uid, grace = pod["metadata"]["uid"], pod["metadata"].get("deletionGracePeriodSeconds")
    if uid not in containers:
        containers[uid] = Container(pod)
    if grace is not None:
        in_background(containers[uid].delete, grace)


def forget(uid):
    """A pod that was deleted by force gets two more seconds, as under a real kubelet."""
    if uid in containers:
        in_background(containers.pop(uid).delete, 2)


def follow_pods():
    selection = f"pods?fieldSelector=spec.nodeName={NODE}"
    while True:
        if listing := call("GET", selection):
            for uid in set(containers) - {pod["metadata"]["uid"] for pod in listing["items"]}:
                forget(uid)
            for pod in listing["items"]:
                sync(pod)
            version = listing["metadata"]["resourceVersion"]
            with contextlib.suppress(OSError, http.client.HTTPException, ValueError):
                for line in request("GET", f"{selection}&watch=1&resourceVersion={version}"):
                    event = json.loads(line)
                    if event.get("type") == "DELETED":
                        forget(event["object"]["metadata"]["uid"])
                    elif event.get("type") in ("ADDED", "MODIFIED"):
                        sync(event["object"])
        time.sleep(0.2)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        url = urllib.parse.urlsplit(self.path)
        _, route, _namespace, pod, _container = url.path.split("/")
        named = [it for it in list(containers.values()) if it.metadata["name"] == pod]
        if not named or not named[0].process:
            self.send_error(400, "the container is waiting to start")
        else:
            serve = {"containerLogs": self.show_log, "attach": self.attach}[route]
            serve(named[0], dict(urllib.parse.parse_qsl(url.query)))

    def show_log(self, container, query):
        lines = container.log[max(0, len(container.log) - int(query["tailLines"])) :]
        is_stamped = query.get("timestamps") == "true"
        body = b"".join(f"{at} ".encode() * is_stamped + line for at, line in lines)
        body = body[: int(query["limitBytes"])]
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def attach(self, container, query):
        key = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + WEBSOCKET_GUID).encode())
        self.send_response(101)
        self.send_header("Connection", "Upgrade")
        self.send_header("Upgrade", "websocket")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(key.digest()).decode())
        self.send_header("Sec-WebSocket-Protocol", "v5.channel.k8s.io")
        self.end_headers()
        self.close_connection = True
        viewers = container.viewers if query.get("output") == "1" else []
        viewers.append(self)
        with contextlib.suppress(OSError, struct.error):
            while (message := self.receive()) and message[0] != CLOSE:
                if message[0] == STDIN:
                    os.write(container.terminal, message[1:])
                elif message[0] == RESIZE:
                    size = json.loads(message[1:])
                    window = struct.pack("4H", size["Height"], size["Width"], 0, 0)
                    fcntl.ioctl(container.terminal, termios.TIOCSWINSZ, window)
        viewers.remove(self)
        self.end()

    def receive(self):
        """The next binary frame, or None for any other."""
        kind, length = struct.unpack("BB", self.rfile.read(2))
        if form := {126: "!H", 127: "!Q"}.get(length := length & 127):
            (length,) = struct.unpack(form, self.rfile.read(struct.calcsize(form)))
        mask, masked = self.rfile.read(4), self.rfile.read(length)
        return bytes(it ^ mask[at % 4] for at, it in enumerate(masked)) if kind & 15 == 2 else None

    def send(self, channel, data):
        with contextlib.suppress(OSError, ValueError):
            self.wfile.write(struct.pack("!BBQB", 0x82, 127, len(data) + 1, channel) + data)

    def end(self):
        self.send(STATUS, b'{"metadata": {}, "status": "Success"}')

    def log_message(self, *_):
        pass


def main():
    identity = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    identity.load_cert_chain(SERVERS / "server.pem", SERVERS / "server.key")
    http.server.ThreadingHTTPServer.request_queue_size = 128
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.handle_error = lambda *_: None
    server.socket = identity.wrap_socket(server.socket, server_side=True)
    room = {"cpu": "1000", "memory": "1000Gi", "pods": "1000"}
    status = {
        "capacity": room,
        "conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": now()}],
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": server.server_port}},
    }
    call("POST", "nodes", {"metadata": {"name": NODE, "labels": {"node": NODE}}, "status": status})
    in_background(server.serve_forever)
    in_background(follow_pods)
    print("ready", flush=True)
    sys.stdin.read()
    with starting:
        for container in list(containers.values()):
            container.kill()
        os._exit(0)


main()
