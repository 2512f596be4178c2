# shellcheck shell=bash source=tests/containers/testdata/common.sh
. "$DATA/common.sh"

tar -C root -c . | podman import -q -c USER=app -c ENV=FROM_IMAGE=yes -c WORKDIR=/srv - small
podman run -d --name box small /bin/sleep 1000

echo 'web ansible_connection=containers.podman.podman ansible_host=box' >hosts
passes 'failed=0' drover play -i hosts "$DATA/play.yml" -e '{expected: 1500 /home/app /srv yes one, ansible_podman_extra_env: {EXTRA: one}}'
none_run '[4]242'
none_run '[_]_guest'
passes /srv/made podman diff box
if grep -q drover out; then false; fi

# Docker's command line, as far as podman shares it. Its cp gives a file to root by default.
mkdir bin
cat >bin/docker <<'END'
#!/bin/sh
echo "$*" >>docker.log
exec podman "$@"
END
chmod +x bin/docker
PATH=$PWD/bin:$PATH passes 'uid=77 gid=50' drover run all -i box, -c docker -a id \
  -e '{ansible_docker_user: "77:staff", ansible_docker_working_dir: /tmp, ansible_docker_extra_args: --log-level error}'
passes '^--log-level error cp - [0-9a-f]{64}:/$' cat docker.log
passes '^--log-level error exec --interactive --user 0:0 --workdir /tmp [0-9a-f]{64} /.drover-agent-' cat docker.log

podman create --name idle small /bin/sleep 1000
fails "can't enter the podman container idle: it is not running" drover run all -i idle, -c podman -m ping -e ansible_ssh_retries=0
fails "can't enter the podman container gone: .*no such container" drover run all -i gone, -c podman -m ping
