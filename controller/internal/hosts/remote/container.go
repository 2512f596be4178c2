package remote

// The connections that copy an agent into a container or a chroot.
const (
	Docker  Connection = "docker"
	Podman  Connection = "podman"
	Buildah Connection = "buildah"
	Chroot  Connection = "chroot"
)

// Container says how to enter a container or a chroot.
type Container struct {
	// Name is the container's name or id, or the chroot's folder.
	Name string
	// Program is the runtime's command, and Args are the flags that come before its subcommand.
	Program string
	Args    []string
	// Dir, if set, takes the place of the container's working folder.
	Dir string
	// Privileged asks docker for extended privileges.
	Privileged bool
	// Agent is the program to copy in. Empty means this one.
	Agent string
}
