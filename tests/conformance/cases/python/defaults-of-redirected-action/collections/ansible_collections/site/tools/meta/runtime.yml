plugin_routing:
  action:
    routed: {redirect: site.tools.front}
  modules:
    routed: {redirect: site.tools.echo}
    old_echo: {redirect: site.tools.echo}
action_groups:
  echoes: [old_echo]
