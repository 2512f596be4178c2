from ansible.module_utils.basic import AnsibleModule

module = AnsibleModule({"colour": {}})
module.exit_json(given={**module.params, "_ansible_note": "internal"})
