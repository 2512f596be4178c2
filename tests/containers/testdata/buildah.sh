# shellcheck shell=bash source=tests/containers/testdata/common.sh
. "$DATA/common.sh"

buildah from --name work scratch
buildah copy -q work root /
buildah config --env FROM_IMAGE=yes --env PATH=/bin --workingdir /srv work

passes 'failed=0' drover play -i work, -c buildah -u app "$DATA/play.yml" -e '{expected: 1500 /home/app /srv yes none}'
none_run '[4]242'
none_run '[_]_guest'

# An image that is committed during the play has nothing of the agent.
cat >commit.yml <<'END'
- hosts: all
  tasks:
    - command: buildah commit -q work image
      delegate_to: localhost
      vars: {ansible_connection: local}
END
passes 'failed=0' drover play -i work, -c buildah commit.yml
passes /srv/made find "$(buildah mount "$(buildah from image)")"
if grep -q drover out; then false; fi

fails "can't enter the buildah container gone" drover run all -i gone, -c buildah -m ping
fails 'auto_commit is not supported' drover run all -i work, -c buildah -m ping -e ansible_buildah_auto_commit=true
