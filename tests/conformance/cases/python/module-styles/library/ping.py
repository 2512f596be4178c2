#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

AnsibleModule(argument_spec={"mine": {"type": "bool"}}).exit_json(ping="my own")
