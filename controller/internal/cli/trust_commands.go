package cli

import "github.com/spf13/cobra"

func trustCommands() []*cobra.Command {
	return nil
}
