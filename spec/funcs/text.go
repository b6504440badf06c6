package funcs

import (
	"encoding/base64"
	"errors"
	"hash"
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
	// No value has a mark, and looking for one would walk each argument twice.
	for _, kind := range kinds {
		spec.Params = append(spec.Params, function.Parameter{Name: "value", Type: kind, AllowMarked: true})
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

// Pattern returns the regular expression that replace reads between slashes, if text is one.
func Pattern(text string) (string, bool) {
	if len(text) < 2 || text[0] != '/' || text[len(text)-1] != '/' {
		return "", false
	}
	return text[1 : len(text)-1], true
}

func replace() function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		if pattern, ok := Pattern(args[1].AsString()); ok {
			return stdlib.RegexReplace(args[0], cty.StringVal(pattern), args[2])
		}
		return stdlib.Replace(args[0], args[1], args[2])
	}, nil, cty.String, cty.String, cty.String)
}
