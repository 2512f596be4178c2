#!/usr/bin/python
import atexit
import importlib
import os
import sys
import time

from ansible.module_utils import basic

module = basic.AnsibleModule(
    argument_spec={"sleep": {"type": "float", "default": 0}, "secret": {"no_log": True}, "unclosed": {}, "load": {}, "fail": {"type": "bool"}},
    supports_check_mode=True,
)
seen = [getattr(basic, "left_over", None), os.environ.get("LEFT_OVER"), os.umask(0o077) == 0o077]
basic.left_over = os.environ["LEFT_OVER"] = "yes"
time.sleep(module.params["sleep"])
if path := module.params["unclosed"]:
    sys.kept = open(path, "w")
    sys.kept.write("written")
    atexit.register(os.mkdir, path + ".exit")
if module.params["fail"]:
    module.fail_json(msg="as asked", rc=5)
module.warn("take care")
module.exit_json(
    changed=True,
    seen=seen,
    check=module.check_mode,
    diff={"before": "a\n", "after": "b\n"} if module._diff else {},
    shade=os.environ.get("SHADE"),
    echo=f"<{module.params['secret']}>",
    stdout="one\ntwo",
    template="{{ 7 * 7 }}",
    loaded=module.params["load"] and importlib.import_module(module.params["load"]).VALUE,
)
