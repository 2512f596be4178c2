requires_ansible: ">=2.15"
plugin_routing:
  modules:
    old_name: {redirect: acme.tools.shout}
