package config

// containerKinds gives the short name for each name of a connection that enters a container or a chroot.
var containerKinds = map[string]string{
	"docker": "docker", "community.docker.docker": "docker", "community.general.docker": "docker",
	"podman": "podman", "containers.podman.podman": "podman",
	"buildah": "buildah", "containers.podman.buildah": "buildah",
	"chroot": "chroot", "community.general.chroot": "chroot",
}

// ContainerKind is docker, podman, buildah or chroot if the connection is one of those, and else empty.
func ContainerKind(connection string) string { return containerKinds[ShortName(connection)] }
