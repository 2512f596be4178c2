platforms:
  - name: box
provisioner:
  inventory:
    host_vars:
      box: {ansible_connection: containers.podman.podman}
