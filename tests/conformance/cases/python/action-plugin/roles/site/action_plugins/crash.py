from ansible.plugins.action import ActionBase


class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        return {"port": task_vars["ports"][task_vars["inventory_hostname"]]}
