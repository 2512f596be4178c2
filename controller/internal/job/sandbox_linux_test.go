package job

import (
	"os"
	"testing"
)

func TestALoginSessionIsRefusedWhereLandlockCannotGuardItsSocket(t *testing.T) {
	session, none := t.TempDir(), t.TempDir()
	if err := os.MkdirAll(session+"/systemd/private", 0o700); err != nil {
		t.Fatal(err)
	}
	if checkSession(minLandlock, session) == nil || checkSession(minLandlock, none) != nil || checkSession(socketsLandlock, session) != nil {
		t.Error("only an old kernel and a session together should be refused")
	}
}
