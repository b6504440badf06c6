package kits

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

const sizeUnits = "KMGTP"

// ParseSize reads a size such as "512M" or "1.5G". Units are powers of 1024, however
// they are spelled: 4G, 4g, 4GB, 4Gi and 4GiB are equal. Without a unit, it is bytes.
func ParseSize(text string) (Size, error) {
	text = strings.TrimSpace(text)
	unit := strings.TrimLeft(text, digits+".")
	number, err := strconv.ParseFloat(text[:len(text)-len(unit)], 64)
	unit = strings.TrimSuffix(strings.ToUpper(strings.TrimSpace(unit)), "B")
	if len(unit) == 2 {
		unit = strings.TrimSuffix(unit, "I")
	}
	if err != nil || len(unit) > 1 || !strings.Contains(sizeUnits, unit) {
		return 0, fmt.Errorf("%q is not a size; write a number and a unit, such as \"512M\" or \"1.5G\"", text)
	}
	if unit != "" {
		number = math.Ldexp(number, 10*(strings.Index(sizeUnits, unit)+1))
	}
	if number < 1 || number > 1<<53 {
		return 0, fmt.Errorf("the size %q is not between 1 byte and 8P", text)
	}
	return Size(number), nil
}

// String writes the size exactly, in the largest unit that divides it.
func (s Size) String() string {
	unit := "B"
	for i := 0; i < len(sizeUnits) && s != 0 && s%1024 == 0; i++ {
		s, unit = s/1024, sizeUnits[i:i+1]
	}
	return strconv.FormatInt(int64(s), 10) + unit
}
