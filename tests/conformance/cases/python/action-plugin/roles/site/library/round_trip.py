#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

module = AnsibleModule(argument_spec={"path": {}})
module.exit_json(given=module.params["path"])
