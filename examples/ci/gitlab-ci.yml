# Add to .gitlab-ci.yml. The project needs the CI/CD variables DROVER_SERVER_CA, DROVER_URL
# and DROVER_SHA256: docs/ci.md says where their values come from.
deploy:
  stage: deploy
  image: buildpack-deps:stable-scm # Any with curl will do.
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  id_tokens:
    DROVER_TOKEN:
      aud: drover.example.com
  variables:
    DROVER_SERVER: drover.example.com
    ANSIBLE_FORCE_COLOR: "true"
  before_script:
    - dir=$(mktemp -d)
    - curl --fail --silent --show-error --location --retry 5 --output "$dir/drover.tar.gz" "${DROVER_URL:?}"
    - echo "${DROVER_SHA256:?}  $dir/drover.tar.gz" | sha256sum --check
    - tar -xzf "$dir/drover.tar.gz" -C "$dir" --strip-components 1
    - export PATH="$dir:$PATH"
    # GitLab's checkout is writable by all, and an ansible.cfg in such a folder is not read.
    - chmod o-w .
  script:
    # Each matrix leg and each retry has its own job id. Give a second command another ending.
    - drover play site.yml -i inventory/production --diff --junit drover.xml --request-key "$CI_JOB_ID-site"
  artifacts:
    when: always
    reports:
      junit: drover.xml
