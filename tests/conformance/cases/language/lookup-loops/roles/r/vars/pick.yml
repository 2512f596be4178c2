found: role vars
