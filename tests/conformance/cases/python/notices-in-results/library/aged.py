#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.datatag import deprecate_value, deprecator_from_collection_name

owner = deprecator_from_collection_name("acme.tools")
AnsibleModule({}).exit_json(
    fresh=1,
    old=deprecate_value(2, "use fresh", version="9.0.0", deprecator=owner),
    dated=deprecate_value(3, "soon gone", date="2099-01-01", deprecator=owner),
)
