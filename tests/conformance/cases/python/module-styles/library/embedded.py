#!/usr/bin/python
import json

given = json.loads(r"""<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>""")
print(json.dumps({"items": given["items"], "ansible_facts": {"from_module": 7}}))
