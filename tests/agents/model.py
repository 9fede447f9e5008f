"""A scripted language model, which speaks the Anthropic, OpenAI and Gemini wire formats.

usage: model.py DIRECTORY

It listens on a free port of the loopback interface, and prints that port. Its next move follows
from the conversation that it is sent, so it remembers nothing that the agent has forgotten.

The last message decides. One that says to go on leaves the one before it in force.
    a worker's prompt or reminder   claim an item, write a file, commit, close the item, repeat
    the same with `night shift`     claim a chore, note it in the file `done`, close it, repeat
    the same with `own worktree`    claim a patch, commit it, and close it; resolve a conflict
    run: COMMAND                    run that command
    call: TOOL ARGUMENTS            call that tool, with those arguments in JSON
    ponder SECONDS                  take that long to answer
    recall                          repeat each word of the conversation that begins `secret-`
    anything else                   acknowledge it

A chore whose title ends in `loops`, `hangs`, `kills` or `asks` is never finished, for that reason.

Each request adds a line to DIRECTORY/requests.jsonl, and each answer that an agent has waited for
adds one to DIRECTORY/answers.jsonl. While DIRECTORY/fault holds `overloaded`, `unauthorized`,
`limit` or `hang`, each request fails in that way. `limit TIME` names the Unix time of its end.
"""

import json
import re
import select
import socket
import sys
import time
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

DIRECTORY = Path(sys.argv[1])
SHELL_TOOLS = ("Bash", "bash", "exec_command", "run_shell_command")
CLAIM = "gc hook --claim"
NIGHT_CLAIM = f"{CLAIM} || echo No work"
# Agents wrap context of their own in such tags, and send it as if the user had.
INJECTED = re.compile(
    r"<(system-reminder|turn_aborted|\w+_context)>.*?</\1>|\[Request interrupted[^]]*]", re.DOTALL
)
GO_ON = re.compile(r"Your last turn was cut short|is still yours|Continue from where you left off")
# How long an answer of the night shift takes. The bound on overspending counts in answers.
NIGHT_DELAY = 2
FOR_EVER = 10**6


@dataclass
class Conversation:
    """What the script needs of a request."""

    shell_tool: str | None
    user_texts: list[str]
    # The commands that have run since the last user text, each with its output.
    steps: list[list[str]]
    # All commands of the conversation.
    commands: list[str] = field(default_factory=list)

    def hear(self, text):
        text = INJECTED.sub("", text).strip()
        if text and not GO_ON.search(text):
            self.user_texts.append(text)
            self.steps.clear()

    def call(self, command):
        self.steps.append([command, ""])
        self.commands.append(command)

    def result(self, output):
        if self.steps:
            self.steps[-1][1] = output


@dataclass
class Move:
    """The answer: a command to run or another tool to call, or else a text."""

    text: str = ""
    command: str | None = None
    tool: tuple[str, dict] | None = None
    delay: int = 0

    def call(self, shell_tool):
        """The name and the arguments of the tool to call, if there is one."""
        if not self.command:
            return self.tool
        if shell_tool == "exec_command":
            return shell_tool, {"cmd": self.command, "yield_time_ms": 30_000}
        return shell_tool, {"command": self.command, "description": "Scripted"}


def next_move(conversation):
    if not conversation.shell_tool or not conversation.user_texts:
        return Move("Scripted")
    message = conversation.user_texts[-1]
    if conversation.steps and re.search(r"^(run|call): ", message, re.MULTILINE):
        return Move(f"It printed: {conversation.steps[-1][1][-400:]}")
    if asked := re.search(r"^run: (.*)", message, re.MULTILINE):
        return Move(command=asked[1])
    if asked := re.search(r"^call: (\w+) (.*)", message, re.MULTILINE):
        return Move(tool=(asked[1], json.loads(asked[2])))
    if asked := re.search(r"^ponder (\d+)", message, re.MULTILINE):
        return Move("I have pondered.", delay=int(asked[1]))
    if message == "recall":
        secrets = re.findall(r"secret-\w+", " ".join(conversation.user_texts))
        return Move("I recall: " + " ".join(secret.upper() for secret in secrets))
    if "who coordinates" in message:
        return Move("I am listening.") if conversation.steps else Move(command="gc mail inbox")
    if CLAIM in message and any("night shift" in text for text in conversation.user_texts):
        move = night_move(conversation)
        move.delay = move.delay or NIGHT_DELAY
        return move
    if CLAIM in message and any("own worktree" in text for text in conversation.user_texts):
        return patch_move(conversation.steps)
    if CLAIM in message and any("steps of workflows" in text for text in conversation.user_texts):
        return step_move(conversation.steps)
    if CLAIM in message:
        return worker_move(conversation.steps)
    return Move("Noted.")


def worker_move(steps):
    if not steps:
        return Move(command=CLAIM)
    command, output = steps[-1]
    if "error[" in output:
        return Move(f"I cannot go on: {output[-400:]}")
    if command == CLAIM:
        claimed = re.search(r"\b(gc-\d+) job", output)
        if not claimed:
            return Move(command="gc runtime drain-ack")
        item = claimed[1]
        return Move(
            command=f"touch {item}.txt && git add {item}.txt && git commit -m {item} {item}.txt"
        )
    if command.startswith("touch"):
        if "1 file changed" in output:
            return Move(command=f"gc work close {command.split()[1].removesuffix('.txt')}")
        return Move(f"I cannot commit: {output[-400:]}")
    if command.startswith("gc work close"):
        item = command.split()[-1]
        return Move(command=f'gc mail send mayor -s "{item} is done" "It is committed."')
    if command.startswith("gc mail send"):
        return Move(command=CLAIM)
    return Move("My work is done.")


def night_move(conversation):
    command, output = conversation.steps[-1] if conversation.steps else ("", "")
    if command == "gc runtime drain-ack":
        return Move("My shift is over.")
    claimed = re.search(r"\b(gc-\d+) chore ?(\w*)", output) if command == NIGHT_CLAIM else None
    if not claimed:
        has_ended = command == NIGHT_CLAIM and "No work" in output
        return Move(command="gc runtime drain-ack" if has_ended else NIGHT_CLAIM)
    item, flaw = claimed.groups()
    deed = f"echo {item} >> done"
    # A command that was interrupted may or may not have run.
    if any(deed in earlier for earlier in conversation.commands):
        deed = f"grep -qx {item} done || {deed}"
    moves = {
        "loops": Move(command="echo once more"),
        "hangs": Move(delay=FOR_EVER),
        "kills": Move(command="sleep 1; kill -KILL $PPID"),
        "asks": Move("Which colour, $(touch pwned) or `blue`?"),
    }
    return moves.get(flaw, Move(command=f"{deed}; gc work close {item}"))


def claiming_move(steps, pattern, deed):
    """Claims one item after another. `deed` gives the command for a claim that matches `pattern`."""
    command, output = steps[-1] if steps else ("", "")
    if command == "gc runtime drain-ack":
        return Move("My work is done.")
    if command != NIGHT_CLAIM:
        return Move(command=NIGHT_CLAIM)
    claimed = re.search(pattern, output, re.MULTILINE)
    if not claimed:
        return Move(command="gc runtime drain-ack")
    return Move(command=deed(output, *claimed.groups()), delay=1)


def patch_move(steps):
    """The title of a patch names the file to which it adds a line."""

    def deed(output, item, file):
        edit = f"echo {item} >> {file}"
        if merge := re.search(r"git merge \w+", output):
            edit = f"{merge[0]} -m {item}; sed -i '/^[<=>]/d' {file}"
        return f"{edit}; git add -A; git commit -m {item}; gc work close {item}"

    return claiming_move(steps, r"^(gc-\d+) patch (\S+)", deed)


def step_move(steps):
    """Does what the stand-in of examples/change does."""

    def deed(_output, item):
        if item.endswith(".review.1"):
            return f"gc work close {item} --failed --reason 'the manual has no example'"
        edit = "ls ./*.plan ./*.code ./*.docs" if ".review." in item else "echo done"
        return f"{edit} > {item}; git add -A; git commit -m {item}; gc work close {item}"

    return claiming_move(steps, r"^(gc-\d+\.\S+) [A-Z]\w+ gc-", deed)


def flatten(content):
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", "") for part in content or [])


def begin(tool_names):
    return Conversation(next((name for name in SHELL_TOOLS if name in tool_names), None), [], [])


def fresh_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


class Anthropic:
    @staticmethod
    def read(body):
        conversation = begin([tool.get("name") for tool in body.get("tools", [])])
        for message in body["messages"]:
            content = message["content"]
            for part in (
                [{"type": "text", "text": content}] if isinstance(content, str) else content
            ):
                if part["type"] == "text" and message["role"] == "user":
                    conversation.hear(part["text"])
                elif part["type"] == "tool_use":
                    conversation.call(part["input"].get("command", ""))
                elif part["type"] == "tool_result":
                    conversation.result(flatten(part.get("content")))
        return conversation

    @staticmethod
    def whole(body, move):
        return {
            "id": fresh_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": [{"type": "text", "text": move.text}],
            "stop_reason": "end_turn",
            "usage": {"input_tokens": 100, "output_tokens": 10},
        }

    @staticmethod
    def stream(body, move, call):
        if call:
            block = {"type": "tool_use", "id": fresh_id("toolu"), "name": call[0], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
        else:
            block = {"type": "text", "text": ""}
            delta = {"type": "text_delta", "text": move.text}
        opening = Anthropic.whole(body, move) | {"content": [], "stop_reason": None}
        ending = {"stop_reason": "tool_use" if call else "end_turn"}
        return [
            {"type": "message_start", "message": opening},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 10}},
            {"type": "message_stop"},
        ]


class OpenAI:
    @staticmethod
    def read(body):
        conversation = begin([tool.get("name") for tool in body.get("tools", [])])
        for item in body["input"]:
            if item.get("role") == "user":
                conversation.hear(flatten(item["content"]))
            elif item.get("type") == "function_call":
                conversation.call(json.loads(item["arguments"]).get("cmd", ""))
            elif item.get("type") == "function_call_output":
                conversation.result(flatten(item["output"]))
        return conversation

    @staticmethod
    def stream(_body, move, call):
        if call:
            item = {"type": "function_call", "name": call[0], "arguments": json.dumps(call[1])}
            item["call_id"] = fresh_id("call")
        else:
            item = {"type": "message", "role": "assistant", "id": fresh_id("msg")}
            item["content"] = [{"type": "output_text", "text": move.text}]
        response = {"id": fresh_id("resp")}
        usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
        return [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": response | {"usage": usage}},
        ]


class Gemini:
    @staticmethod
    def read(body):
        groups = [tool.get("functionDeclarations", []) for tool in body.get("tools", [])]
        conversation = begin([function["name"] for group in groups for function in group])
        for content in body["contents"]:
            for part in content.get("parts", []):
                if "functionCall" in part:
                    conversation.call(part["functionCall"]["args"].get("command", ""))
                elif "functionResponse" in part:
                    conversation.result(str(part["functionResponse"]["response"]))
                elif content.get("role") == "user":
                    conversation.hear(part.get("text", ""))
        return conversation

    @staticmethod
    def answer(part):
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        usage = {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110}
        return {"candidates": [candidate], "usageMetadata": usage}

    @staticmethod
    def whole(_body, _move):
        # Gemini CLI asks in this way which model to use, and whose turn it is.
        verdict = {"complexity_score": 1, "complexity_reasoning": "", "next_speaker": "user"}
        return Gemini.answer({"text": json.dumps(verdict | {"reasoning": ""})})

    @staticmethod
    def stream(_body, move, call):
        part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": move.text}
        return [Gemini.answer(part)]


ENDPOINTS = {
    "/messages": Anthropic,
    "/responses": OpenAI,
    ":generateContent": Gemini,
    ":streamGenerateContent": Gemini,
}
FAULTS = {
    "overloaded": (529, "overloaded_error"),
    "unauthorized": (401, "authentication_error"),
    "limit": (429, "usage_limit_reached"),
}


def current_fault():
    try:
        return (DIRECTORY / "fault").read_text().strip()
    except FileNotFoundError:
        return ""


def record(name, entry):
    with (DIRECTORY / name).open("a") as log:
        log.write(json.dumps(entry) + "\n")


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send(self, status, kind, text, headers=None):
        self.send_response(status)
        for name, value in ({"content-type": kind} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        path = self.path.split("?")[0]
        api = next((api for end, api in ENDPOINTS.items() if path.endswith(end)), None)
        if not api:
            return self.send(404, "application/json", "{}")
        conversation = api.read(body)
        move = next_move(conversation)
        fault = current_fault() if conversation.shell_tool else ""
        if conversation.shell_tool:
            entry = {"heard": conversation.user_texts, "steps": conversation.steps}
            record("requests.jsonl", entry | {"move": vars(move), "fault": fault})
        if fault.partition(" ")[0] in FAULTS:
            return self.fail(*fault.split())
        while conversation.shell_tool and current_fault() == "hang":
            time.sleep(0.1)
        if self.hangs_up_within(move.delay):
            return None
        record("answers.jsonl", {"api": api.__name__, "is_aside": not conversation.shell_tool})
        if not (body.get("stream") or "stream" in path):
            return self.send(200, "application/json", json.dumps(api.whole(body, move)))
        lines = []
        for event in api.stream(body, move, move.call(conversation.shell_tool)):
            lines += [f"event: {event['type']}"] if "type" in event else []
            lines += [f"data: {json.dumps(event)}", ""]
        return self.send(200, "text/event-stream", "\n".join(lines) + "\n")

    def hangs_up_within(self, seconds):
        is_readable = select.select([self.connection], [], [], seconds)[0]
        return bool(is_readable) and not self.connection.recv(1, socket.MSG_PEEK)

    def fail(self, fault, ends_at=None):
        status, kind = FAULTS[fault]
        error = {"type": kind, "message": f"scripted fault: {fault}", "status": status}
        headers = {}
        if fault == "limit":
            error |= {"resets_at": int(ends_at or time.time() + 3600), "plan_type": "plus"}
            headers = {
                "anthropic-ratelimit-unified-status": "rejected",
                "anthropic-ratelimit-unified-reset": str(error["resets_at"]),
                "x-codex-primary-used-percent": "100",
                "x-codex-primary-window-minutes": "300",
                "x-codex-primary-reset-at": str(error["resets_at"]),
            }
        headers["x-should-retry"] = "false"
        self.send(
            status, "application/json", json.dumps({"type": "error", "error": error}), headers
        )


class Server(ThreadingHTTPServer):
    def handle_error(self, request, client_address):
        # An agent that is interrupted or stopped hangs up in the middle of an answer.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


server = Server(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
