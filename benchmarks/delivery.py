"""Count the memories that reach an agent before its edit.

python benchmarks/delivery.py [--half tuning|held-out|both] [--package NAME]
                              [--memories new|older|both] [--explain] [--processes]
"""

import json
import os
import re
import subprocess
import sys
import uuid
from collections import Counter
from pathlib import Path
from statistics import median

from codebases import AGES, checkout, options, runs, share
from common import HERDBOOK, git
from report import Report

from herdbook.hooks import dispatch


def by_process(event):
    data = json.dumps(event)
    return subprocess.check_output([HERDBOOK, "hook"], input=data, encoding="utf-8")


def tool_call(step):
    """Claude Code's name, input and outcome for a step. All but failures and edits really run."""
    match step:
        case {"read": name}:
            path = Path(name).resolve()
            lines = path.read_text(encoding="utf-8").splitlines()
            first, last = step.get("lines", (1, 2000))
            given = {"offset": first, "limit": last - first + 1} if "lines" in step else {}
            shown = lines[first - 1 : last]
            file = {"filePath": str(path), "content": "\n".join(shown), "numLines": len(shown)}
            file |= {"startLine": first, "totalLines": len(lines)}
            response = {"type": "text", "file": file}
            return "Read", {"file_path": str(path), **given}, {"tool_response": response}
        case {"grep": pattern}:
            where = step.get("path", ".")
            command = ["git", "grep", "-InE", "-e", pattern, "--", where]
            found = subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8").stdout
            given = {"pattern": pattern, "path": os.path.abspath(where), "output_mode": "content"}
            response = {"mode": "content", "numFiles": 0, "filenames": [], "content": found}
            response["numLines"] = found.count("\n")
            return "Grep", {**given, "-n": True}, {"tool_response": response}
        case {"glob": pattern}:
            names = sorted(map(str, Path.cwd().glob(pattern)))
            response = {"filenames": names, "numFiles": len(names), "truncated": False}
            return "Glob", {"pattern": pattern}, {"tool_response": response}
        case {"shell": command}:
            output = subprocess.check_output(command, shell=True, encoding="utf-8")
            response = {"stdout": output, "stderr": "", "interrupted": False}
            return "Bash", {"command": command}, {"tool_response": response}
        case {"fail": command, "output": output}:
            error = "Exit code 1\n" + output.replace("{root}", os.getcwd())
            return "Bash", {"command": command}, {"error": error, "is_interrupt": False}
        case {"edit": name, "line": line}:
            path = Path(name).resolve()
            lines = path.read_text(encoding="utf-8").splitlines()
            old = "\n".join(lines[line - 1 : line + 2])
            given = {"file_path": str(path), "old_string": old, "new_string": f"{old}\n# edited"}
            return "Edit", given, {"tool_response": {"filePath": str(path)}}
    raise ValueError(f"Unknown step: {step}")


def events(task):
    """Each event of a task's session: where it stands, whether that is in time, and its fields."""
    yield "start", True, {"hook_event_name": "SessionStart", "source": "startup"}
    yield "prompt", True, {"hook_event_name": "UserPromptSubmit", "prompt": task["prompt"]}
    for number, step in enumerate((*task["steps"], *task["edits"])):
        tool, given, outcome = tool_call(step)
        call = {"tool_name": tool, "tool_input": given, "tool_use_id": f"toolu_{number}"}
        kind = next(iter(step))
        after = "PostToolUseFailure" if kind == "fail" else "PostToolUse"
        yield kind, kind != "edit", {"hook_event_name": "PreToolUse", **call}
        yield kind, kind != "edit", {"hook_event_name": after, **call, **outcome}
    yield "end", False, {"hook_event_name": "SessionEnd", "reason": "other"}


class Session:
    """What one task was given. What comes with an edit is too late to help, but still costs."""

    def __init__(self, task, rows, hook):
        self.task, self.characters = task, Counter()
        self.given, self.in_time = {}, set()
        sid = str(uuid.uuid5(uuid.NAMESPACE_OID, task["prompt"]))
        common = {"session_id": sid, "cwd": os.getcwd(), "permission_mode": "default"}
        common["transcript_path"] = str(Path.home() / f"{sid}.jsonl")
        for where, in_time, event in events(task):
            answer = json.loads(hook({**common, **event}) or "{}")
            output = answer.get("hookSpecificOutput", {})
            if "systemMessage" in answer or output.get("permissionDecision") == "deny":
                raise RuntimeError(f"The hook failed or refused at {where}: {answer}")
            text = output.get("additionalContext", "")
            self.characters[where] += len(text)
            for key in (rows[id]["key"] for id in re.findall(r"mem_\w+", text) if id in rows):
                self.given.setdefault(key, where)
                if in_time:
                    self.in_time.add(key)

    def unneeded(self, standing):
        return [key for key in self.given if key not in (*self.task["needs"], *standing)]


def summarise(report, sessions, standing):
    arrived = [s.given[key] for s in sessions for key in s.task["needs"] if key in s.in_time]
    part, whole = len(arrived), sum(len(s.task["needs"]) for s in sessions)
    report.row("Needed, before the edit", share(part, whole), "at least 70%", part >= 0.7 * whole)
    ways = ", ".join(f"{where} {count}" for where, count in Counter(arrived).most_common())
    report.row("  by way of", ways or "nothing")
    sizes = [s.characters.total() for s in sessions]
    start = median(s.characters["start"] for s in sessions)
    figure = f"{median(sizes):,.0f} (start {start:,.0f}; most {max(sizes):,})"
    report.row("Characters, median task", figure, "at most 6,000", median(sizes) <= 6000)
    extra = [len(s.unneeded(standing)) for s in sessions]
    figure = f"{median(extra):g} (most {max(extra)})"
    report.row("Unneeded memories, median task", figure, "at most 3", median(extra) <= 3)
    told = sum(len(s.in_time & standing) for s in sessions)
    report.row("Standing rules, before the edit", share(told, len(standing) * len(sessions)))


def explain(sessions, rows, standing):
    memories = {row["key"]: row["memory"] for row in rows.values()}
    for session in sessions:
        task = session.task
        print(f"\n    {task['prompt']} ({session.characters.total():,} characters)")
        for step in (*task["steps"], *task["edits"]):
            print("      >", *(value for name, value in step.items() if name != "output"))
        for key in task["needs"]:
            if key in session.in_time:
                print(f"      arrived: {key} ({session.given[key]})")
                continue
            memory = memories[key]
            print(f"      {'LATE' if key in session.given else 'MISSED'}: {key}", end=" ")
            print([*memory.get("evidence", ()), *memory.get("files", ())])
            print(f"        {memory['name']}. {memory['body']}")
        extra = (f"{key} ({session.given[key]})" for key in session.unneeded(standing))
        print(f"      unneeded: {', '.join(extra) or 'none'}")


def main():
    parser, report = options(__doc__), Report()
    parser.add_argument("--processes", action="store_true", help="start one for each event")
    args = parser.parse_args()
    hook = by_process if args.processes else dispatch.answer
    for half, package, age, explained in runs(parser, args):
        with checkout(package, age, package.then) as rows:
            os.environ |= {"HERDBOOK_GATE": "off", "CLAUDE_PROJECT_DIR": os.getcwd()}
            sessions = [Session(task, rows, hook) for task in package.rows("tasks")]
            if changed := git(".", "diff", "--name-only"):
                raise RuntimeError(f"The hook changed tracked files: {changed}")
        standing = {row["key"] for row in rows.values() if row.get("standing")}
        report.heading(f"{half}: {len(sessions)} tasks on {package.name}; {AGES[age]}")
        summarise(report, sessions, standing)
        if explained:
            explain(sessions, rows, standing)
    return report.status


if __name__ == "__main__":
    sys.exit(main())
