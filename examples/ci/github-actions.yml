# Save as .github/workflows/deploy.yml. docs/ci.md says where the values of the three vars come from.
name: Deploy
on:
  push:
    branches: [main]
permissions:
  contents: read
  id-token: write # Lets drover ask for the job's OIDC token.
jobs:
  deploy:
    runs-on: ubuntu-latest
    strategy:
      max-parallel: 1
      matrix:
        stage: [staging, production]
    env:
      DROVER_SERVER: drover.example.com
      DROVER_SERVER_CA: ${{ vars.DROVER_SERVER_CA }}
    steps:
      - uses: actions/checkout@v5
      - name: Install drover
        env:
          DROVER_URL: ${{ vars.DROVER_URL }}
          DROVER_SHA256: ${{ vars.DROVER_SHA256 }}
        run: |
          dir=$(mktemp -d)
          curl --fail --silent --show-error --location --retry 5 --output "$dir/drover.tar.gz" "${DROVER_URL:?}"
          echo "${DROVER_SHA256:?}  $dir/drover.tar.gz" | sha256sum --check
          tar -xzf "$dir/drover.tar.gz" -C "$dir" --strip-components 1
          echo "$dir" >>"$GITHUB_PATH"
      - name: Deploy
        env:
          STAGE: ${{ matrix.stage }}
          LEG: ${{ strategy.job-index }}
        # With exec, cancelling the workflow signals drover itself, which cancels the job.
        # The key differs for each attempt, job, matrix leg and step.
        run: |
          exec drover play site.yml -i "inventory/$STAGE" --diff \
            --request-key "$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT-$GITHUB_JOB-$LEG-$GITHUB_ACTION"
