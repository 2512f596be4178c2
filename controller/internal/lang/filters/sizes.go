package filters

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
)

// sizeLetters are the units, each 1024 times the one before.
const sizeLetters = "BKMGTPEZY"

func sizeFilters() filterTable {
	return filterTable{
		"filesizeformat": strict(fileSize),
		"human_readable": strict(humanReadable),
		"human_to_bytes": onText(humanToBytes),
	}
}

func fileSize(c *jinja.Call, in Value) (Value, error) {
	var binary bool
	if err := c.Unpack("binary?", &binary); err != nil {
		return nil, err
	}
	size, ok := floatOf(in)
	base, letters, suffix := 1000.0, "kMGTPEZY", "B"
	if binary {
		base, letters, suffix = 1024.0, sizeLetters[1:], "iB"
	}
	switch {
	case !ok || math.IsNaN(size) || math.IsInf(size, 0):
		return nil, mustBe("its input", "a finite number", in)
	case size == 1:
		return "1 Byte", nil
	case size < base:
		return value.Str(truncated(size)) + " Bytes", nil
	}
	i, unit := 0, base*base
	for ; i < len(letters)-1 && size >= unit; i++ {
		unit *= base
	}
	return fmt.Sprintf("%.1f %c%s", base*size/unit, letters[i], suffix), nil
}

func humanReadable(c *jinja.Call, in Value) (Value, error) {
	size, err := asNumber(in)
	if err != nil {
		return nil, err
	}
	var isBits bool
	var unit string
	if err := c.Unpack("isbits?", &isBits, "unit?", &unit); err != nil {
		return nil, err
	}
	i := len(sizeLetters) - 1
	for i > 0 && (unit == "" && size < math.Ldexp(1, 10*i) || unit != "" && strings.ToUpper(unit) != sizeLetters[i:i+1]) {
		i--
	}
	name := "Bytes"
	if isBits {
		name = "bits"
	}
	if i > 0 {
		name = sizeLetters[i:i+1] + name[:1]
	}
	return fmt.Sprintf("%.2f %s", math.Ldexp(size, -10*i), name), nil
}

var sizeForm = lazyRegexp(`^(\d*\.?\d+)\s*([A-Za-z]*)\s*$`)

func humanToBytes(c *jinja.Call, s string) (Value, error) {
	var unit string
	var isBits bool
	if err := c.Unpack("default_unit?", &unit, "isbits?", &isBits); err != nil {
		return nil, err
	}
	parts := sizeForm().FindStringSubmatch(s)
	if parts == nil {
		return nil, fmt.Errorf("%.40q is not a size, such as 10 or 1.5 GB", s)
	}
	unit = cmp.Or(parts[2], unit, "B")
	i := strings.Index(sizeLetters, strings.ToUpper(unit[:1]))
	if i < 0 {
		return nil, fmt.Errorf("the unit %q must start with one of the letters %s", unit, sizeLetters)
	}
	long := [...]string{"", "kilo", "mega", "giga", "tera", "peta", "exa", "zetta", "yotta"}[i]
	short := strings.TrimPrefix(sizeLetters[i:i+1], "B")
	if isBits {
		long, short = long+"bit", short+"b"
	} else {
		long, short = long+"byte", short+"B"
	}
	if len(unit) > 1 && unit != short && !strings.EqualFold(unit, long) {
		return nil, fmt.Errorf("the unit %q is not known; write %s or %s", unit, short, long)
	}
	number, _ := floatOf(parts[1])
	if number = math.RoundToEven(math.Ldexp(number, 10*i)); math.IsInf(number, 0) {
		return finite(number)
	}
	return truncated(number), nil
}
