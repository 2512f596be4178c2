from ansible.module_utils.datatag import deprecate_value, deprecator_from_collection_name
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display


class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        Display().warning("mind the gap")
        Display().warning("mind the gap")
        return {"old": deprecate_value(2, "an old one", version="8.0.0", deprecator=deprecator_from_collection_name("acme.tools"))}
