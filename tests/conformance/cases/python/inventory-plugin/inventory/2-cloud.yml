plugin: cloud
names: [h3]
