import time

from ansible.module_utils.basic import AnsibleModule

module = AnsibleModule({})
time.sleep(60)
module.exit_json(ansible_facts={})
