from ansible.plugins.inventory import BaseInventoryPlugin

DOCUMENTATION = """
name: cloud
options:
  plugin: {description: The name of this plugin., required: true}
  names: {description: The hosts., type: list, elements: str}
"""


class InventoryModule(BaseInventoryPlugin):
    NAME = "cloud"

    def parse(self, inventory, loader, path, cache=True):
        super().parse(inventory, loader, path)
        self._read_config_data(path)
        inventory.add_group("cloud")
        inventory.set_variable("cloud", "region", "north")
        for name in self.get_option("names"):
            inventory.add_host(name, group="cloud")
            inventory.set_variable(name, "rack", "a")
            inventory.set_variable(name, "tag", "{{ 7 * 7 }}")
