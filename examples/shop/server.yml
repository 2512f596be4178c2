# For a real server's home. The lab of the example needs none of it.
projects:
  - {name: shop, git: https://git.example.com/ops/shop.git, hosts: ["web*"], users: [root]}
notifications:
  - {name: chat, format: slack, url_file: /etc/drover/chat.url, jobs: ["shop/*"]}
  - {name: pager, events: [failure, recovery], url_file: /etc/drover/pager.url, key_file: /etc/drover/pager.key}
