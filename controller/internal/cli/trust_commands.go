package cli

import "github.com/spf13/cobra"

func trustCommands() []*cobra.Command {
	return []*cobra.Command{labCommand(), initCommand(), issueCommand(), hostsCommand(), revokeCommand(), caCommand()}
}
