"""Goes at the end of module_utils/basic.py, on the host.

From ansible-core 2.22 a module no longer takes its no_log values out of its result. It lists
them, for the controller to mask. This takes them out again, so that no copy leaves the module.
"""


def _drover_hide_secrets() -> None:
    import json
    import os
    from typing import Any

    basic = globals()

    def hidden(value: Any, secrets: list[str]) -> Any:
        if isinstance(value, dict):
            return {key: hidden(item, secrets) for key, item in value.items()}
        if isinstance(value, list):
            return [hidden(item, secrets) for item in value]
        if value is None or isinstance(value, bool):
            return value
        text = str(value)
        if not any(secret in text for secret in secrets):
            return value
        if text in secrets or not isinstance(value, str):
            return "VALUE_SPECIFIED_IN_NO_LOG_PARAMETER"
        for secret in secrets:
            text = text.replace(secret, "********")
        return text

    def record(self: Any, result: dict[str, Any]) -> None:
        listed, secrets = set(result.pop("_ansible_new_secrets", ())), {str(value) for value in self.no_log_values}
        # The rest is what the module made, such as a token, and later tasks need it. A job's file can't be masked.
        if os.environ.get("DROVER_BACKGROUND"):
            secrets |= listed
        encoder = basic["_json"].get_module_encoder(basic["_ANSIBLE_PROFILE"], basic["_json"].Direction.MODULE_TO_CONTROLLER)
        plain = hidden(json.loads(json.dumps(result, cls=encoder)), sorted(filter(None, secrets), key=len, reverse=True))
        if made := listed - secrets:
            plain["_drover_secrets"] = sorted(made)
        print("\n" + json.dumps(plain))

    basic["AnsibleModule"]._record_module_result = record
