#!/bin/sh
# Makes a host on which a login differs from a service in every way that a task can see.
set -eu
useradd --create-home --shell /bin/bash --password '*' deploy
useradd --create-home --shell /bin/bash --password '*' worker
useradd --create-home --password '*' --comment ,,,,umask=0007 brief
useradd --create-home --password '*' --expiredate 2001-01-01 gone
groupadd crew
groupadd late
usermod --append --groups crew deploy
chmod 755 /home/deploy

cat >/etc/sudoers.d/site <<'END'
deploy ALL=(ALL) NOPASSWD: ALL
Defaults:%crew env_keep += "KEPT"
END
echo 'session optional pam_umask.so' >>/etc/pam.d/common-session
sed -i 's/^UMASK.*/UMASK 077/; s/^USERGROUPS_ENAB.*/USERGROUPS_ENAB no/' /etc/login.defs

cat >/etc/security/limits.d/site.conf <<'END'
deploy soft nofile 2000 # A user's line wins, wherever it is.
@crew  soft nofile 3000
*      -    nofile 4000
*      soft stack  4096
worker -    priority 5
brief  hard as     500000
END

cat >/etc/environment <<'END'
# SKIPPED=yes
KEPT="two words"
export EXPORTED='x'
CUT=before#after
LITERAL=$HOME/bin
LONG=one\
two
END
cat >>/etc/security/pam_env.conf <<'END'
RULED DEFAULT=@{HOME}/ruled OVERRIDE=${UNSET}
END
printf 'LANG=C.UTF-8\nLC_TIME="POSIX"\n' >/etc/default/locale

mkdir /etc/userdb
echo '{"groupName": "dropin", "gid": 60111, "members": ["deploy"]}' >/etc/userdb/dropin.group
ln -s dropin.group /etc/userdb/60111.group
echo '{}' >/etc/userdb/deploy:dropin.membership

cat >/usr/local/bin/surroundings <<'END'
#!/bin/bash
echo "umask=$(umask) nofile=$(ulimit -Sn) stack=$(ulimit -Ss) as=$(ulimit -Sv) nice=$(nice) cwd=$(pwd) $(id -Gn | xargs -n1 | sort | xargs)"
env | grep -E '^(HOME|USER|LOGNAME|LANG|LC_TIME|SUDO_(USER|.ID)|XDG_RUNTIME_DIR|KEPT|EXPORTED|CUT|LITERAL|LONG|RULED|SKIPPED|LATE)=' | sort | tr '\n' ' '
END
chmod 755 /usr/local/bin/surroundings
