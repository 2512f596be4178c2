galaxy_info: {namespace: example, role_name: site}
