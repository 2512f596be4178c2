import tempfile

from ansible.plugins.action import ActionBase


class ActionModule(ActionBase):
    _supports_async = True

    def run(self, tmp=None, task_vars=None):
        super().run(tmp, task_vars)
        path = self._task.args["path"]
        self._transfer_data(path, bytes(range(256)) * 2000)
        with tempfile.NamedTemporaryFile() as local:
            self._connection.fetch_file(path, local.name)
            with open(local.name, "rb") as fetched:
                same = fetched.read() == bytes(range(256)) * 2000
        ran = self._low_level_execute_command("tr a-z A-Z; exit 4", in_data=b"shout")
        size = self._execute_module("ansible.builtin.stat", {"path": path}, task_vars=task_vars)["stat"]["size"]
        own = self._execute_module(task_vars=task_vars)
        return {"same": same, "status": ran["rc"], "said": ran["stdout"], "size": size, "own": own["given"], "ansible_facts": {"acted": True}}
