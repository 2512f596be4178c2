#!/usr/bin/python
"""Keeps one key in a JSON file."""

import json
import os

from ansible.module_utils.basic import AnsibleModule


def main() -> None:
    spec = {"path": {"type": "path", "required": True}, "name": {"required": True}, "value": {"type": "raw"}}
    module = AnsibleModule(argument_spec=spec, supports_check_mode=True)
    path, name, value = (module.params[key] for key in spec)
    settings = {}
    if os.path.exists(path):
        with open(path) as file:
            settings = json.load(file)
    changed = settings.get(name) != value
    if changed and not module.check_mode:
        with open(path, "w") as file:
            json.dump({**settings, name: value}, file)
    module.exit_json(changed=changed)


if __name__ == "__main__":
    main()
