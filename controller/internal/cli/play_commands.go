package cli

import "github.com/spf13/cobra"

func playCommands() []*cobra.Command {
	return nil
}
