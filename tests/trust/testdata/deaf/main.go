// Command deaf is the worst upgrade: an agent that says that it is ready, and then answers nobody.
package main

import (
	"io"
	"os"
)

func main() {
	link := os.NewFile(4, "link")
	_, _ = link.WriteString("ready \n")
	_, _ = io.Copy(io.Discard, link)
}
