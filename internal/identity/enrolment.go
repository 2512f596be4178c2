package identity

import (
	"errors"
	"fmt"
	"time"
)

// Enrolment checks a bundle from `drover issue`, and gives the credentials to save in dir.
// A bundle with no key needs the one in dir that made its request. Unless replace
// is set, it may take the place only of credentials of the same name and fleet.
func Enrolment(bundle []byte, dir string, replace bool, now time.Time) (Credentials, *Peer, error) {
	c, err := ParseBundle(bundle)
	if err != nil {
		return c, nil, err
	}
	if len(c.Chain) == 0 || len(c.OperatorCAs) == 0 || len(c.HostCAs) == 0 {
		return c, nil, errors.New("it is not a whole bundle from `drover issue`: it lacks the certificate or the CAs")
	}
	holder, err := Describe(c.Chain)
	if err != nil {
		return c, nil, fmt.Errorf("its certificate is not one that Drover can use: %w", err)
	}
	if c.Key == nil {
		if c.Key, err = KeyFor(dir, c.Chain[0]); err != nil {
			return c, nil, fmt.Errorf("it holds no key, and the request for it was not made here: %w", err)
		}
	} else if !Owns(c.Key, c.Chain[0]) {
		return c, nil, errors.New("its key does not match its certificate")
	}
	old, err := Load(dir)
	if err == nil && !replace {
		if err := mayFollow(old, c, holder); err != nil {
			return c, nil, fmt.Errorf("%s holds %w; give --replace to overwrite them", dir, err)
		}
	}
	c.Trust = c.WithRevocations(old.Revocations...)
	_, err = c.Verify(holder.Domain, c.Chain, now)
	return c, holder, err
}

func mayFollow(old, c Credentials, holder *Peer) error {
	if !old.SameFleet(c.Trust) {
		return errors.New("credentials from other CAs")
	}
	if id, err := IDOf(old.Chain[0]); err == nil && id != holder.ID {
		return fmt.Errorf("the credentials of %s", id)
	}
	return nil
}
