package funcs

import (
	"encoding/base64"
	"errors"
	"hash"
	"strings"
	"unicode/utf8"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// define makes a function that is called only with arguments that are wholly known.
func define(body func(args []cty.Value) (cty.Value, error), rest *function.Parameter, kinds ...cty.Type) function.Function {
	spec := &function.Spec{
		VarParam: rest,
		Type:     function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			if !cty.TupleVal(args).IsWhollyKnown() {
				return cty.DynamicVal, nil
			}
			return body(args)
		},
	}
	for _, kind := range kinds {
		spec.Params = append(spec.Params, function.Parameter{Name: "value", Type: kind})
	}
	return function.New(spec)
}

func textParse(parse func(string) (string, error)) function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		text, err := parse(args[0].AsString())
		if err == nil && !utf8.ValidString(text) {
			err = errors.New("the result is not UTF-8 text")
		}
		return cty.StringVal(text), err
	}, nil, cty.String)
}

func textMap(change func(string) string) function.Function {
	return textParse(func(text string) (string, error) { return change(text), nil })
}

func textTest(test func(text, part string) bool) function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		return cty.BoolVal(test(args[0].AsString(), args[1].AsString())), nil
	}, nil, cty.String, cty.String)
}

func digest(newHash func() hash.Hash, encode func([]byte) string) function.Function {
	return textMap(func(text string) string {
		sum := newHash()
		sum.Write([]byte(text))
		return encode(sum.Sum(nil))
	})
}

func decodeBase64(text string) (string, error) {
	decoded, err := base64.StdEncoding.DecodeString(text)
	return string(decoded), err
}

// replace reads a pattern between slashes as a regular expression.
func replace() function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		if pattern := args[1].AsString(); len(pattern) > 1 && strings.HasPrefix(pattern, "/") && strings.HasSuffix(pattern, "/") {
			return stdlib.RegexReplace(args[0], cty.StringVal(pattern[1:len(pattern)-1]), args[2])
		}
		return stdlib.Replace(args[0], args[1], args[2])
	}, nil, cty.String, cty.String, cty.String)
}
