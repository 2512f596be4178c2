dependencies: [shared]
