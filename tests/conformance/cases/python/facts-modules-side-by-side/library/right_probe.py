import os
import time

from ansible.module_utils.basic import AnsibleModule

module = AnsibleModule({"place": {}, "patience": {"type": "float"}})
place = module.params["place"]
os.makedirs(place + "/right")
deadline = time.time() + module.params["patience"]
while not os.path.exists(place + "/left") and time.time() < deadline:
    time.sleep(0.02)
module.exit_json(ansible_facts={"right_met": os.path.exists(place + "/left")})
