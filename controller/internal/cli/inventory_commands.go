package cli

import "github.com/spf13/cobra"

func inventoryCommands() []*cobra.Command {
	return nil
}
