from ansible.plugins.action import ActionBase


class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        if self._task.args["wish"] == "host":
            return {"add_host": {"host_name": "h9", "groups": ["recruits"], "host_vars": {"rank": 2}}}
        if self._task.args["wish"] == "group":
            return {"add_group": "veterans", "parent_groups": ["all"]}
        return self._execute_module("pushy", {}, task_vars=task_vars)
