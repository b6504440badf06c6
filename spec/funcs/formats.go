package funcs

import (
	"errors"
	"fmt"
	"math/big"
	"net"
	"net/netip"
	"time"

	ctyyaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

// yamlDecode declares no result type: cty would check one by walking every expansion of every alias.
func yamlDecode() function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		return ctyyaml.Standard.Unmarshal([]byte(args[0].AsString()), cty.DynamicPseudoType)
	}, nil, cty.String)
}

func timeCompare() function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		a, errA := time.Parse(time.RFC3339, args[0].AsString())
		b, errB := time.Parse(time.RFC3339, args[1].AsString())
		return cty.NumberIntVal(int64(a.Compare(b))), errors.Join(errA, errB)
	}, nil, cty.String, cty.String)
}

// onPrefix defines a function whose first argument is a CIDR, and whose result is text.
func onPrefix(body func(netip.Prefix, []cty.Value) (fmt.Stringer, error), others ...cty.Type) function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		prefix, err := netip.ParsePrefix(args[0].AsString())
		if err != nil {
			return cty.NilVal, function.NewArgErrorf(0, "a CIDR such as 10.0.0.0/16 is required")
		}
		result, err := body(prefix.Masked(), args[1:])
		if err != nil {
			return cty.NilVal, err
		}
		return cty.StringVal(result.String()), nil
	}, nil, append([]cty.Type{cty.String}, others...)...)
}

// nth returns the start of one of the subnets of a prefix that have a given length. A negative number counts from the end.
func nth(prefix netip.Prefix, bits int, number cty.Value) (netip.Addr, error) {
	index, accuracy := number.AsBigFloat().Int(nil)
	total := new(big.Int).Lsh(big.NewInt(1), uint(bits-prefix.Bits()))
	if accuracy == big.Exact && index.Sign() < 0 {
		index.Add(index, total)
	}
	if accuracy != big.Exact || index.Sign() < 0 || index.Cmp(total) >= 0 {
		return netip.Addr{}, fmt.Errorf("%s has room for the whole numbers below %s", prefix, total)
	}
	start := prefix.Addr().AsSlice()
	index.Lsh(index, uint(prefix.Addr().BitLen()-bits)).Add(index, new(big.Int).SetBytes(start))
	address, _ := netip.AddrFromSlice(index.FillBytes(start))
	return address, nil
}

func cidrHost() function.Function {
	return onPrefix(func(prefix netip.Prefix, args []cty.Value) (fmt.Stringer, error) {
		return nth(prefix, prefix.Addr().BitLen(), args[0])
	}, cty.Number)
}

func cidrSubnet() function.Function {
	return onPrefix(func(prefix netip.Prefix, args []cty.Value) (fmt.Stringer, error) {
		more, accuracy := args[0].AsBigFloat().Int64()
		if room := prefix.Addr().BitLen() - prefix.Bits(); accuracy != big.Exact || more < 0 || more > int64(room) {
			return nil, fmt.Errorf("%s can be made longer by 0 to %d bits", prefix, room)
		}
		bits := prefix.Bits() + int(more)
		start, err := nth(prefix, bits, args[1])
		return netip.PrefixFrom(start, bits), err
	}, cty.Number, cty.Number)
}

func cidrNetmask() function.Function {
	return onPrefix(func(prefix netip.Prefix, _ []cty.Value) (fmt.Stringer, error) {
		if !prefix.Addr().Is4() {
			return nil, errors.New("only an IPv4 range has a netmask")
		}
		return net.IP(net.CIDRMask(prefix.Bits(), 32)), nil
	})
}
