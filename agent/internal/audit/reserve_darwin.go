package audit

import "os"

// reserve does nothing: no host runs macOS.
func reserve(*os.File, int64, int64) {}
