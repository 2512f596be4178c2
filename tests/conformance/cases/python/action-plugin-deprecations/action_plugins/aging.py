from ansible.module_utils.common.warnings import deprecate
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display


class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        Display().deprecated("colour is going", version="9.0.0", collection_name="acme.paint")
        deprecate("size is going", date="2040-01-01", collection_name="acme.paint")
        return {"changed": False}
