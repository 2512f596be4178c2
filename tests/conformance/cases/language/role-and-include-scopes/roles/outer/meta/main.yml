dependencies: [dep]
argument_specs:
  main:
    options:
      level: {type: str}
