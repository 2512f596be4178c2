"""Has ansible-core pack a module with the module_utils that it imports."""

from __future__ import annotations

import ast
import base64
import io
import zipfile
from pathlib import Path

from ansible.executor.module_common import modify_module
from ansible.template import Templar

from .link import Message
from .session import Session

HIDE_SECRETS = Path(__file__).with_name("hide_secrets.py").read_bytes()


def pack(session: Session, request: Message) -> Message:
    built = modify_module(
        module_name=request["name"],
        module_path=request["path"],
        module_args={},
        templar=Templar(loader=session.files(), variables={}),
        task_vars={"ansible_python_interpreter": "python"},
    )
    # Of the script that Ansible would send, Drover needs only what its last call is given.
    call = next(node for node in ast.walk(ast.parse(built.b_module_data).body[-1]) if isinstance(node, ast.Call))
    given = {word.arg: str(word.value.value) for word in call.keywords if isinstance(word.value, ast.Constant)}
    # Without dates, the same code always has the same hash.
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(base64.b64decode(given["zip_data"]))) as theirs, zipfile.ZipFile(packed, "w") as ours:
        files = sorted(set(theirs.namelist()))
        for file in files:
            code = theirs.read(file)
            if file == "ansible/module_utils/basic.py" and b"_ansible_new_secrets" in code:
                code += b"\n" + HIDE_SECRETS + b"\n_drover_hide_secrets()\n"
            ours.writestr(zipfile.ZipInfo(file), code, zipfile.ZIP_DEFLATED)
    return {"main": given["module_fqn"], "profile": given["profile"], "files": files, "zip": base64.b64encode(packed.getvalue())}
