package cli

import "github.com/spf13/cobra"

func contentCommands() []*cobra.Command {
	return nil
}
