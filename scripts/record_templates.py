#!/usr/bin/env python3
"""Record what ansible-playbook makes of the template cases in a JSON Lines file.

A case has an "id", a "template" and optionally "vars". It is run as `debug: msg: TEMPLATE`, or,
with "mode": "when", as that task's condition, or, with "mode": "file", as the text of a template
file. "files" maps further file names to their text. The answer is stored as "want", or as
"error": true. Cases that have an answer already are left alone, unless --all is given.
A case that Drover answers otherwise says why in "differs".
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

Case = dict[str, Any]

CALLBACK = """
import json, os
from ansible.plugins.callback import CallbackBase

class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "record"

    def note(self, result, status):
        line = {"id": result.task.name, "status": status, "msg": result.result.get("msg")}
        with open(os.environ["RECORD_TO"], "a") as out:
            print(json.dumps(line, default=lambda v: v.isoformat()), file=out)

    def v2_runner_on_ok(self, result):
        self.note(result, "ok")

    def v2_runner_on_skipped(self, result):
        self.note(result, "skipped")

    def v2_runner_on_failed(self, result, ignore_errors=False):
        self.note(result, "failed")
"""


def task_for(case: Case, folder: Path) -> Case:
    """Write the case's files into folder and return the task that runs it."""
    files = dict(case.get("files", {}))
    task: Case = {"name": case["id"], "vars": case.get("vars", {}), "ignore_errors": True}
    mode = case.get("mode")
    if mode == "when":
        task |= {"debug": {"msg": True}, "when": case["template"]}
    elif mode == "file":
        files["main.j2"] = case["template"]
        task["debug"] = {"msg": "{{ lookup('template', '" + str(folder / "main.j2") + "') }}"}
    else:
        task["debug"] = {"msg": case["template"]}
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, newline="")
    return task


def run(cases: list[Case], root: Path) -> dict[str, Case]:
    """Run all cases in one ansible-playbook process and return the outcomes by id."""
    plays = []
    for number, case in enumerate(cases):
        folder = root / str(number)
        folder.mkdir()
        play = {"hosts": "localhost", "gather_facts": False, "tasks": [task_for(case, folder)]}
        (folder / "play.json").write_text(json.dumps([play]))
        plays.append({"import_playbook": str(folder / "play.json")})
    (root / "all.json").write_text(json.dumps(plays))
    (root / "record.py").write_text(CALLBACK)
    outcomes = root / "outcomes.jsonl"
    outcomes.touch()
    environ = {k: v for k, v in os.environ.items() if not k.startswith("ANSIBLE_")} | {
        "ANSIBLE_CALLBACK_PLUGINS": str(root),
        "ANSIBLE_STDOUT_CALLBACK": "record",
        "RECORD_TO": str(outcomes),
    }
    done = subprocess.run(
        ["ansible-playbook", str(root / "all.json")],
        env=environ,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        print(done.stderr[-2000:], file=sys.stderr)
    return {line["id"]: line for line in map(json.loads, outcomes.read_text().splitlines())}


def store(case: Case, outcome: Case) -> str:
    """Put the outcome into the case and return it in words."""
    case.pop("want", None)
    case.pop("error", None)
    if outcome["status"] == "failed":
        case["error"] = True
        return f"error: {outcome['msg']}"
    case["want"] = outcome["msg"] if outcome["status"] == "ok" else False
    return json.dumps(case["want"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--all", action="store_true", help="record every case again")
    parser.add_argument("--show", action="store_true", help="print each new answer")
    args = parser.parse_args()

    cases = [json.loads(line) for line in args.file.read_text().split("\n") if line.strip()]
    if len({case["id"] for case in cases}) != len(cases):
        parser.error("two cases have the same id")
    due = [case for case in cases if args.all or not ("want" in case or "error" in case)]
    with tempfile.TemporaryDirectory() as root:
        outcomes = run(due, Path(root)) if due else {}
    for case in due:
        if case["id"] not in outcomes:
            print(f"{case['id']}: no answer", file=sys.stderr)
            continue
        answer = store(case, outcomes[case["id"]])
        if args.show:
            print(f"{case['id']}  {case['template']!r}  =>  {answer}")
    args.file.write_text("".join(json.dumps(case) + "\n" for case in cases))
    return 0 if len(outcomes) == len(due) else 1


if __name__ == "__main__":
    sys.exit(main())
