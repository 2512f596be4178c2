site_names: [shop, blog, docs, mail, wiki]
site_limits: {workers: 4, timeout: 30, backlog: 128, retries: 3}
