#!/usr/bin/python
"""Keeps one key in a JSON file."""

import json
import os

from ansible.module_utils.basic import AnsibleModule


def main():
    arguments = {"path": {"type": "path"}, "name": {}, "value": {"type": "raw"}}
    module = AnsibleModule(arguments, supports_check_mode=True)
    path, before = module.params["path"], {}
    if os.path.exists(path):
        with open(path) as file:
            before = json.load(file)
    after = {**before, module.params["name"]: module.params["value"]}
    if after != before and not module.check_mode:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "w") as file:
            json.dump(after, file, indent=2, sort_keys=True)
    module.exit_json(changed=after != before)


if __name__ == "__main__":
    main()
