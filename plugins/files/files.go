// Package files is the plugin whose modules move, edit and report on files.
package files

import (
	"github.com/drover-project/drover/plugins/files/git"
	"github.com/drover-project/drover/plugins/files/waitfor"
	"github.com/drover-project/drover/plugins/sdk"
)

// Modules lists the plugin's modules.
func Modules() []sdk.Module {
	return []sdk.Module{
		sdk.DefineChecked("copy", runCopy).ListingDiffs(),
		sdk.DefineChecked("template", runTemplate).ListingDiffs(),
		sdk.DefineChecked("assemble", runAssemble),
		sdk.DefineChecked("file", runFile),
		sdk.Define("stat", planStat),
		sdk.Define("fetch", planFetch),
		sdk.Define("slurp", planSlurp),
		sdk.DefineAction("tempfile", runTempfile),
		sdk.Define("find", planFind),
		sdk.Define("lineinfile", planLineInFile),
		sdk.Define("blockinfile", planBlockInFile),
		sdk.Define("replace", planReplace),
		sdk.DefineChecked("unarchive", runUnarchive),
		sdk.DefineChecked("synchronize", runSynchronize),
		sdk.Define("ini_file", planIniFile),
		git.Module(),
		waitfor.Module(),
	}
}
