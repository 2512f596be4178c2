plugin: constructed
compose: {place: "rack ~ '-' ~ (tier | default('back'))"}
keyed_groups: [{key: rack, prefix: rack}]
