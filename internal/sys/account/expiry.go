package account

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

var shadowFile = watched[map[string]expiry]{path: "/etc/shadow", parse: parseShadow}

// expiry holds the first days, counted from 1970, on which an account is closed. Negative means never.
type expiry struct {
	account  int64
	inactive int64 // Its password has been out of date for too long.
}

// Expired reports whether the account has reached its expiry date. Only root can tell.
func (u User) Expired(now time.Time) bool { return reached(u.expiry().account, now) }

// Inactive reports whether the account is locked because its password went unchanged. Only root can tell.
func (u User) Inactive(now time.Time) bool { return reached(u.expiry().inactive, now) }

func reached(day int64, now time.Time) bool { return day >= 0 && now.Unix()/(24*60*60) >= day }

func (u User) expiry() expiry {
	found, ok := shadowFile.get()[u.Name]
	if !ok && !slices.Contains(passwdFile.get(), u) {
		found, ok = parseShadow(ask("getent", "shadow", "--", u.Name))[u.Name]
	}
	if !ok {
		return expiry{account: -1, inactive: -1}
	}
	return found
}

func parseShadow(text string) map[string]expiry {
	all := map[string]expiry{}
	for line := range strings.Lines(text) {
		fields := strings.Split(strings.TrimSpace(line), ":")
		if len(fields) < 8 {
			continue
		}
		days := func(field int) int64 {
			n, err := strconv.ParseInt(fields[field], 10, 32)
			if err != nil {
				return -1
			}
			return n
		}
		found := expiry{account: days(7), inactive: -1}
		if changed, life, grace := days(2), days(4), days(6); changed > 0 && life >= 0 && grace >= 0 {
			found.inactive = changed + life + grace + 1
		}
		all[fields[0]] = found
	}
	return all
}
