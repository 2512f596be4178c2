# Add to .gitlab-ci.yml. The runner's image needs drover on its PATH, and the project
# a CI/CD variable DROVER_SERVER_CA: the pin that the server logs, which is no secret.
deploy:
  stage: deploy
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  id_tokens:
    DROVER_TOKEN:
      aud: drover.example.com
  variables:
    DROVER_SERVER: drover.example.com
    ANSIBLE_FORCE_COLOR: "true"
  script:
    - drover play site.yml --diff --junit drover.xml --request-key "$CI_JOB_ID"
  artifacts:
    when: always
    reports:
      junit: drover.xml
