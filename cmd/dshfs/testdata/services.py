"""Stand-ins for what agents use: a model server, web pages and an MCP server.

The model's prompt is its script, a JSON list of replies. A reply is a text, a list of
[name, arguments] calls, or an object that says how to misbehave. When the script has run
out, the model answers with the results that it got. Any other prompt gets max_tokens words.
But first it looks in the file "habits", whose lines are JSON [pattern, reply], for a pattern that
the last message fits.

With the argument "mcp" this is the MCP server on standard input and output. Further arguments are its quirks.
"""

import collections
import gzip
import json
import os
import random
import re
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
TOOLS = {"echo": TEXT, "read": TEXT, "getenv": TEXT, "pid": {}, "die": {}, "hang": {}, "fail": {}}
ADDRESS = {"type": "string", "pattern": r"^(?!\.)(?!.*\.\.)[a-z.]+@[a-z.]+$"}
MAIL = {"properties": {"to": ADDRESS, "day": {"type": "string", "format": "date"}, "copies": {"type": "integer"}}, "required": ["to"]}
QUIRKS = sys.argv[2:]
if "mail" in QUIRKS:
    TOOLS = {"send.mail": MAIL, "grow": {}}
if "many" in QUIRKS:
    TOOLS = {f"weigh_{i}": {**TEXT, "description": "What there is to know. " * 9} for i in range(150)}


def use_tool(name, text):
    if name == "die":
        print("out of cheese", file=sys.stderr, flush=True)
        os._exit(3)
    if name == "grow":
        TOOLS["grown"] = TEXT
        print(json.dumps({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}), flush=True)
        time.sleep(0.1)
    if name == "hang":
        time.sleep(600)
    if name == "fail":
        raise OSError("it broke")
    if name == "read":
        return Path(text).read_text()
    return {"getenv": os.environ.get(text, "unset"), "pid": str(STARTED)}.get(name, text)


def answer_mcp(request):
    params, reply = request.get("params", {}), {"jsonrpc": "2.0", "id": request["id"]}
    if request["method"] == "initialize":
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "test", "version": "1"}}
        if "mail" in QUIRKS:
            result["instructions"] = "Sign each letter."
    elif request["method"] == "tools/list":
        result = {"tools": [{"name": name, "inputSchema": {"type": "object", **schema}} for name, schema in TOOLS.items()]}
    elif request["method"] == "tools/call":
        try:
            result = {"content": [{"type": "text", "text": use_tool(params["name"], params["arguments"].get("text", ""))}]}
        except OSError as error:
            result = {"content": [{"type": "text", "text": str(error)}], "isError": True}
    else:
        return json.dumps({**reply, "error": {"code": -32601, "message": "no such method"}})
    return json.dumps({**reply, "result": result})


def next_reply(messages):
    """Returns the script's next reply, or None for a prompt that is no script."""
    habits = Path("habits").read_text().splitlines() if Path("habits").exists() else []
    for pattern, reply in map(json.loads, habits):
        if re.search(pattern, messages[-1]["content"], re.DOTALL):
            return reply
    for start, message in reversed(list(enumerate(messages))):
        if message["role"] == "user" and message["content"].startswith("["):
            script, since = json.JSONDecoder().raw_decode(message["content"])[0], messages[start + 1 :]
            step = sum(m["role"] == "assistant" for m in since)
            return script[step] if step < len(script) else "\n".join(m["content"] for m in since if m["role"] != "assistant")
    return None


def check_conversation(messages):
    owed = []
    for message in messages:
        if message["role"] == "tool":
            owed.remove(message["tool_call_id"])
        else:
            assert not owed, "a call has no result"
            owed = [call["id"] for call in message.get("tool_calls", [])]
    assert not owed, "a call has no result"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send(self, body="", status=200, kind="text/plain", **headers):
        self.send_response(status)
        for name, value in {"Content-Type": kind, **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body.encode() if isinstance(body, str) else body)

    def drip(self, write):
        try:
            while True:
                write()
                time.sleep(0.02)
        except OSError:
            Path("hung-up").touch()

    def do_GET(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        if url.path == "/page":
            html = '<script>hidden()</script><h1>Velm</h1><p>Its café opened in <b>1887</b>. <a href="more">More</a>'
            self.send(html.encode("latin-1"), kind="text/html; charset=iso-8859-1")
        elif url.path == "/table":
            self.send(" " * 2000 + "<table><tr><th>n<th>v<tr><td>é<td>1</table>", kind="text/html")
        elif url.path == "/deep":
            self.send("<blockquote>" * 200 + "<p>x</p>" * 20000, kind="text/html")
        elif url.path == "/redirect":
            self.send(status=302, Location=query["to"])
        elif url.path == "/say":
            self.send(query["text"], int(query.get("status", 200)))
        elif url.path == "/bytes":
            self.send("".join(f"{i:07}\n" for i in range(int(query["n"]) // 8)))
        elif url.path == "/bomb":
            self.send(gzip.compress(b"a" * (1 << 24)) * 256, Content_Encoding="gzip")
        elif url.path == "/image":
            self.send(b"\x89PNG\r\n\x1a\n" + bytes(100), kind="image/png")
        elif url.path == "/drip":
            self.send()
            self.drip(lambda: self.wfile.write(b"."))
        elif url.path == "/wait":  # until a file appears
            Path("waiting-" + query["as"]).touch()
            while not Path(query["for"]).exists():
                time.sleep(0.01)
            self.send("waited as " + query["as"])
        else:
            self.send("nothing here", 404)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/v1/embeddings":  # by the letters that each text has
            vectors = [[text.lower().count(letter) - len(text) / 26 for letter in "abcdefghijklmnopqrstuvwxyz"] for text in request["input"]]
            self.send(json.dumps({"data": [{"index": i, "embedding": v} for i, v in enumerate(vectors)]}), kind="application/json")
        elif self.path != "/mcp":
            with open("requests", "a") as log:
                print(json.dumps({"key": self.headers["Authorization"], **request}), file=log)
            self.complete(request)
        elif self.headers["Authorization"] != "Bearer open-sesame":
            self.send(status=401)
        elif "id" in request:
            self.send(answer_mcp(request), kind="application/json")
        else:
            self.send(status=202)

    def event(self, delta=None, finish=None, **more):
        chunk = more or {"choices": [{"index": 0, "delta": delta or {}, "finish_reason": finish}]}
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())

    def complete(self, request):
        check_conversation(request["messages"])
        reply = next_reply(request["messages"])
        how = reply if isinstance(reply, dict) else {}
        tries[json.dumps(request)] += 1
        if "status" in how and tries[json.dumps(request)] <= how.get("times", 99):
            message = how.get("message", f"not with {self.headers['Authorization']}")
            return self.send(json.dumps({"error": {"message": message}}), how["status"], "application/json", Retry_After="0")
        if "reasoning_effort" in request:
            return self.send('{"error": {"message": "Unrecognized argument: reasoning_effort"}}', 400, "application/json")
        if len(request["messages"]) > how.get("most_messages", 999):
            return self.send('{"error": {"message": "over the maximum context length"}}', 400, "application/json")
        self.send(kind="text/event-stream")
        written, finish = 1, how.get("finish", "stop")
        if reply is None:
            written, finish = request["max_tokens"], "length"
            for _ in range(written):
                self.event({"content": f" w{random.randrange(1000)}"})
                time.sleep(0.001)
        elif isinstance(reply, list):
            for i, (name, arguments) in enumerate(reply):
                text = arguments if isinstance(arguments, str) else json.dumps(arguments)
                self.event({"tool_calls": [{"index": i, "id": f"id{i}", "function": {"name": name, "arguments": text[:3]}}]})
                self.event({"tool_calls": [{"index": i, "function": {"arguments": text[3:]}}]})
        else:
            for _ in range(how.get("times_over", 1)):
                self.event({"reasoning_content": how.get("reasoning"), "content": how.get("text", "") if how else reply})
        if how.get("then") == "drip":
            self.drip(lambda: self.event({"content": "."}))
        elif how.get("then") == "stall":
            time.sleep(600)
        elif how.get("then") == "error":
            self.event(error={"message": "the GPU fell over"})
        elif how.get("then") != "die":
            self.event(finish=finish)
            if how.get("usage", True):
                self.event(choices=[], usage={"prompt_tokens": 77, "completion_tokens": how.get("tokens", written)})
            self.wfile.write(b"data: [DONE]\n\n")
        return None


class Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, *args):
        if not isinstance(sys.exc_info()[1], ConnectionError):
            super().handle_error(*args)


STARTED = time.time_ns()
tries = collections.Counter()

if sys.argv[1:2] == ["mcp"]:
    for number, line in enumerate(sys.stdin):
        message = json.loads(line)
        if "old" in QUIRKS and number == 0 and message["method"] != "initialize":
            sys.exit("that is no way to begin")
        if "noisy" in QUIRKS:
            print('Got a message.\n\n{"level": "info"}\n42\nWorking... ', end="")
        if "id" in message:
            print(answer_mcp(message), flush=True)
else:
    server = Server(("127.0.0.1", 0), Handler)
    print(f"127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
