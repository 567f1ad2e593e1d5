"""A program written for the release runs unchanged."""

import ast
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
PROGRAM = HERE / "program.py"


def test_the_program_runs(tmp_path):
    argv = [sys.executable, PROGRAM]
    done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, "Done.\n", ""), done.stderr


def test_the_program_uses_every_released_name_method_and_keyword():
    used = set()
    for node in ast.walk(ast.parse(PROGRAM.read_text())):
        match node:
            case ast.Attribute(ast.Name("herdbook"), name):
                used.add(f"herdbook: name {name}")
            case ast.Call(ast.Attribute(ast.Name(owner), method), _, keywords):
                prefix = {"herdbook": "", "batch": "Batch.", "vault": "Vault.", "bot": "Vault."}
                if owner in prefix:
                    subject = prefix[owner] + method
                    used |= {f"{subject}: is awaited", f"{subject}: is called"}
                    used |= {f"{subject}: keyword {keyword.arg}" for keyword in keywords}
    wanted = r"^(?:herdbook: name|(?:open_vault|Vault\.\w+|Batch\.\w+): (?:keyword|is)) \w+$"
    released = set(re.findall(wanted, (HERE / "surface.txt").read_text(), re.M))
    assert {"herdbook: name Vault", "Batch.update: keyword strict"} <= released
    assert sorted(released - used) == []
