#!/usr/bin/python
"""Marks all that it can reach, and reports the marks that it found."""

import csv
import random
import ssl
import sys

from ansible.module_utils import basic

module = basic.AnsibleModule({"word": {"default": "none"}})
places = {"csv": csv, "ssl": ssl, "basic": basic, "package": sys.modules[__package__], "main": sys.modules[__name__]}
found = [name for name, place in places.items() if hasattr(place, "MARK")]
for place in places.values():
    place.MARK = True
module.exit_json(
    found=found,
    word=module.params["word"],
    name=__name__,
    spec=__spec__.name,
    is_main=sys.modules["__main__"].__dict__ is globals(),
    file=__file__.rsplit("/", 1)[1],
    chance=random.getrandbits(64),
)
