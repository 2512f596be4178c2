# Save as .github/workflows/deploy.yml. The runner needs drover on its PATH.
name: Deploy
on:
  push:
    branches: [main]
permissions:
  contents: read
  id-token: write # Lets drover ask for the job's OIDC token.
jobs:
  deploy:
    runs-on: self-hosted
    env:
      DROVER_SERVER: drover.example.com
      DROVER_SERVER_CA: ${{ vars.DROVER_SERVER_CA }} # The pin that the server logs. It is no secret.
    steps:
      - uses: actions/checkout@v4
      # With exec, cancelling the workflow signals drover itself, which cancels the job.
      - run: exec drover play site.yml --diff --request-key "$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT"
