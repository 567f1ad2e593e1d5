"""A memory server with one chosen defect: `scored_server.py DEFECT STORE PIDS`."""

import json
import os
import signal
import sys

defect, store, pids = sys.argv[1:]
with open(pids, "a") as file:
    print(os.getpid(), file=file)
log = os.open(f"{store}/log", os.O_CREAT | os.O_APPEND | os.O_RDWR)
mark = f"{store}/open-{os.getpid()}"


def is_gone(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    return False


was_killed = any(name.startswith("open-") and is_gone(int(name[5:])) for name in os.listdir(store))
if defect == "stale-lock" and was_killed:
    sys.exit("the store is locked")
if defect == "mute":
    signal.pause()
os.close(os.open(mark, os.O_CREAT))
held, reads, changes = [], {}, 0


def said(text, **more):
    return {"content": [{"type": "text", "text": text}], **more}


def read(key):
    reads[key] = reads.get(key, 0) + 1
    if defect == "late" and reads[key] < 3:
        return said("not indexed yet", isError=True)
    lines = os.pread(log, 1 << 26, 0).decode().splitlines() + held
    body = " ".join(line for line in lines if line.startswith(key))
    found = {"body": body, "preview": body} if defect == "echoes" else {"body": body}
    return said(json.dumps(found), structuredContent=found)


def change(key, text):
    global changes
    changes += 1
    now = defect if changes % 5 == 0 else None
    if now == "hangs":
        signal.pause()
    if now == "crashes":
        sys.exit("out of \x1b[2J memory")
    if now == "refuses":
        return said("busy", isError=True)
    if now == "sorry":
        return said('{"id": 0, "note": "Sorry"}')
    if defect == "saves-at-exit" and os.path.getsize(f"{store}/log"):
        held.append(f"{key} {text}")
    elif now != "loses":
        os.write(log, f"{key} {text}\n".encode() * (2 if now == "doubles" else 1))
    return said(json.dumps({"id": key}))


def call(name, arguments):
    if "REAL_STORE" in os.environ or (defect == "corrupt" and was_killed):
        return said("cannot parse the store", isError=True)
    if name == "get":
        return read(arguments["key"])
    if name in ("put", "add"):
        return change(arguments["key"], arguments["texts"][0])
    return said(f"no tool {name}", isError=True)


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        hello = {"serverInfo": {"name": "fake", "version": "7"}}
        result = hello if request["method"] == "initialize" else call(**request["params"])
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
os.write(log, "".join(f"{line}\n" for line in held).encode())
os.remove(mark)
