from ansible.module_utils.basic import AnsibleModule

AnsibleModule({}).exit_json(add_host={"host_name": "intruder", "groups": [], "host_vars": {}})
