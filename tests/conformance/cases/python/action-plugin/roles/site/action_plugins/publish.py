import os
import tempfile

from ansible.errors import AnsibleActionFail, AnsibleActionSkip
from ansible.plugins.action import ActionBase
from ansible.template import trust_as_template


class ActionModule(ActionBase):
    """Renders a template, and hands it to the copy action."""

    TRANSFERS_FILES = True

    def run(self, tmp=None, task_vars=None):
        super().run(tmp, task_vars)
        args = dict(self._task.args)
        if args.pop("skip", False):
            raise AnsibleActionSkip("nothing to do")
        if "src" not in args:
            raise AnsibleActionFail("src is needed")
        with open(self._find_needle("templates", args["src"])) as source:
            variables = task_vars.copy()
            variables["extra"] = "added"
            text = self._templar.copy_with_new_env(available_variables=variables).template(trust_as_template(source.read()))
        with tempfile.TemporaryDirectory() as folder:
            task = self._task.copy()
            task.args = {**args, "src": os.path.join(folder, "page")}
            with open(task.args["src"], "w") as rendered:
                rendered.write(text)
            copy = self._shared_loader_obj.action_loader.get(
                "copy",
                task=task,
                connection=self._connection,
                play_context=self._play_context,
                loader=self._loader,
                templar=self._templar,
                shared_loader_obj=self._shared_loader_obj,
            )
            return copy.run(task_vars=task_vars)
