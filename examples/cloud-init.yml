#cloud-config
# Installs and enrols the agent on a host's first boot. Fill in the three values in capitals:
#
#   TARBALL_URL     where you serve drover_VERSION_linux_ARCH.tar.gz
#   TARBALL_SHA256  its line in dist/SHA256SUMS, without the name
#   BUNDLE_BASE64   the output of: drover issue web1 --valid 1d --out - | base64 -w0
#
# The bundle holds a private key, and a cloud keeps user data where the host's users can read it.
# So once the host is up, give it a key of its own, and revoke the first by its serial number:
#
#   drover hosts add web1 ADDRESS
#   drover hosts web1 --json          shows certificate_serial
#   drover hosts renew web1
#   drover revoke --serial SERIAL
write_files:
  - path: /run/drover/enrolment.pem
    permissions: "0600"
    encoding: b64
    content: BUNDLE_BASE64
runcmd:
  - |
    set -e
    cd /run/drover
    curl --fail --silent --show-error --location --retry 5 --output drover.tar.gz 'TARBALL_URL'
    echo 'TARBALL_SHA256  drover.tar.gz' | sha256sum --check
    tar -xzf drover.tar.gz --strip-components=1 --wildcards '*/install-agent.sh'
    sh install-agent.sh --enroll enrolment.pem drover.tar.gz
    rm -r /run/drover
