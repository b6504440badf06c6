package funcs

import (
	"errors"
	"fmt"
	"math/big"
	"net"
	"net/netip"
	"time"

	"github.com/google/uuid"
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

func uuidV5() function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		known := map[string]uuid.UUID{"dns": uuid.NameSpaceDNS, "url": uuid.NameSpaceURL, "oid": uuid.NameSpaceOID, "x500": uuid.NameSpaceX500}
		space, err := uuid.Parse(args[0].AsString())
		if named, ok := known[args[0].AsString()]; ok {
			space = named
		} else if err != nil {
			return cty.NilVal, function.NewArgErrorf(0, "dns, url, oid, x500 or a UUID is required")
		}
		return cty.StringVal(uuid.NewSHA1(space, []byte(args[1].AsString())).String()), nil
	}, nil, cty.String, cty.String)
}

func timeCompare() function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		a, errA := time.Parse(time.RFC3339, args[0].AsString())
		b, errB := time.Parse(time.RFC3339, args[1].AsString())
		return cty.NumberIntVal(int64(a.Compare(b))), errors.Join(errA, errB)
	}, nil, cty.String, cty.String)
}

func parsePrefix(args []cty.Value, index int) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(args[index].AsString())
	if err != nil {
		return prefix, function.NewArgErrorf(index, "a CIDR such as 10.0.0.0/16 is required")
	}
	return prefix.Masked(), nil
}

// onPrefix defines a function whose first argument is a CIDR, and whose result is text.
func onPrefix(body func(netip.Prefix, []cty.Value) (fmt.Stringer, error), others ...cty.Type) function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		prefix, err := parsePrefix(args, 0)
		if err != nil {
			return cty.NilVal, err
		}
		result, err := body(prefix, args[1:])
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

// longer returns the length of a subnet that has more bits than prefix.
func longer(prefix netip.Prefix, more cty.Value) (int, error) {
	bits, accuracy := more.AsBigFloat().Int64()
	if room := prefix.Addr().BitLen() - prefix.Bits(); accuracy != big.Exact || bits < 0 || bits > int64(room) {
		return 0, fmt.Errorf("%s can be made longer by 0 to %d bits", prefix, room)
	}
	return prefix.Bits() + int(bits), nil
}

func cidrSubnet() function.Function {
	return onPrefix(func(prefix netip.Prefix, args []cty.Value) (fmt.Stringer, error) {
		bits, err := longer(prefix, args[0])
		if err != nil {
			return nil, err
		}
		start, err := nth(prefix, bits, args[1])
		return netip.PrefixFrom(start, bits), err
	}, cty.Number, cty.Number)
}

// cidrSubnets gives each subnet the first place after the one before that fits its size.
func cidrSubnets() function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		prefix, err := parsePrefix(args, 0)
		if err != nil || len(args) == 1 {
			return cty.ListValEmpty(cty.String), err
		}
		var subnets []cty.Value
		// used counts addresses.
		used, width := new(big.Int), prefix.Addr().BitLen()
		for _, more := range args[1:] {
			bits, err := longer(prefix, more)
			if err != nil {
				return cty.NilVal, err
			}
			size := new(big.Int).Lsh(big.NewInt(1), uint(width-bits))
			index, rest := new(big.Int).DivMod(used, size, new(big.Int))
			index.Add(index, big.NewInt(int64(rest.Sign())))
			start, err := nth(prefix, bits, cty.NumberVal(new(big.Float).SetInt(index)))
			if err != nil {
				return cty.NilVal, fmt.Errorf("%s has no room left for a /%d", prefix, bits)
			}
			used.Add(used.Mul(index, size), size)
			subnets = append(subnets, cty.StringVal(netip.PrefixFrom(start, bits).String()))
		}
		return cty.ListVal(subnets), nil
	}, &function.Parameter{Name: "bits", Type: cty.Number}, cty.String)
}

func cidrContains() function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		outer, err := parsePrefix(args, 0)
		if err != nil {
			return cty.NilVal, err
		}
		inner, err := parsePrefix(args, 1)
		if address, failure := netip.ParseAddr(args[1].AsString()); failure == nil {
			inner, err = address.Prefix(address.BitLen())
		}
		if err == nil && inner.Addr().Is4() != outer.Addr().Is4() {
			err = errors.New("one is IPv4 and the other IPv6")
		}
		return cty.BoolVal(outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())), err
	}, nil, cty.String, cty.String)
}

func cidrNetmask() function.Function {
	return onPrefix(func(prefix netip.Prefix, _ []cty.Value) (fmt.Stringer, error) {
		if !prefix.Addr().Is4() {
			return nil, errors.New("only an IPv4 range has a netmask")
		}
		return net.IP(net.CIDRMask(prefix.Bits(), 32)), nil
	})
}
