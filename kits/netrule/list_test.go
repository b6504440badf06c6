package netrule

import "testing"

func TestCovers(t *testing.T) {
	for _, test := range []struct {
		outer, inner Rule
		want         bool
	}{
		{"a.example:443", "a.example:443", true},
		{"a.example:443", "a.example:22", false},
		{"*.a.example:443", "x.y.a.example:443", true},
		{"*.a.example:443", "*.y.a.example:443", true},
		{"a.example:443", "*.a.example:443", false},
		{"*.a.example:443", "xa.example:443", false},
		{"10.0.0.0/8:443", "10.1.0.0/16:443", true},
		{"10.0.0.0/16:443", "10.0.0.0/8:443", false},
		{"10.0.0.0/8:443", "a.example:443", false},
	} {
		if got := test.outer.Covers(test.inner); got != test.want {
			t.Errorf("%s covers %s: got %t", test.outer, test.inner, got)
		}
	}
}
