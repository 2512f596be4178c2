d: {a: 1, inner: {x: 1}}
