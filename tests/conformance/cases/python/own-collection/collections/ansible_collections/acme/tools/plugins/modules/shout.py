#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.voice import loud

module = AnsibleModule(argument_spec={"text": {"type": "raw"}})
module.exit_json(said=loud(module.params["text"]))
