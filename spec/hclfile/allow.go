package hclfile

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"acq/kits/netrule"
	"acq/kits/textfile"
	"acq/spec/diag"
)

// AllowHosts adds rules to a sandbox's allow list, and leaves the rest of the text as it is.
// For an instance of a block with for_each, only that instance gains them.
func AllowHosts(filename string, raw []byte, sandbox string, rules []netrule.Rule) ([]byte, error) {
	var problems diag.List
	file := Parse(filename, raw, &problems)
	if err := problems.Err(); err != nil {
		return nil, err
	}
	block, key := findSandbox(file.Body, sandbox)
	if block == nil {
		return nil, fmt.Errorf("%s has no sandbox %q", filename, sandbox)
	}
	allow := block.Body.Attributes["allow"]
	items, err := newItems(allow, rules)
	if err != nil || len(items) == 0 {
		return raw, err
	}
	list := "[" + strings.Join(items, ", ") + "]"
	if key != "" {
		list = fmt.Sprintf("each.key == %s ? %s : []", quote(key), list)
	}

	var text []byte
	if allow == nil {
		text = addAttribute(file.Text, block, "allow = "+list)
	} else if tuple, ok := allow.Expr.(*hclsyntax.TupleConsExpr); ok && key == "" {
		text = appendItems(file.Text, tuple, items)
	} else {
		at := allow.Expr.Range()
		// Unlike concat, flatten also takes a set.
		text = insert(insert(file.Text, at.End.Byte, ", "+list+"])"), at.Start.Byte, "flatten([")
	}
	if bytes.Equal(hclwrite.Format(file.Text), file.Text) {
		text = hclwrite.Format(text)
	}
	if Parse(filename, text, &problems); problems.Err() != nil {
		return nil, fmt.Errorf("the allow list of sandbox %q is written in a way that acq cannot extend; add %s to it yourself", sandbox, list)
	}
	return textfile.Restore(text, raw), nil
}

// findSandbox returns the block with that label, or else the longest label that the name is an instance of.
func findSandbox(body *hclsyntax.Body, name string) (found *hclsyntax.Block, key string) {
	for _, block := range body.Blocks {
		if block.Type != "sandbox" || len(block.Labels) != 1 {
			continue
		}
		if block.Labels[0] == name {
			return block, ""
		}
		rest, ok := strings.CutPrefix(name, block.Labels[0]+"-")
		if ok && rest != "" && block.Body.Attributes["for_each"] != nil && (found == nil || len(rest) < len(key)) {
			found, key = block, rest
		}
	}
	return found, key
}

// newItems returns, as quoted strings, the rules that a literal list does not have yet.
func newItems(allow *hclsyntax.Attribute, rules []netrule.Rule) ([]string, error) {
	present := map[netrule.Rule]bool{}
	if allow != nil {
		if tuple, ok := allow.Expr.(*hclsyntax.TupleConsExpr); ok {
			for _, item := range tuple.Exprs {
				if literal, ok := item.(*hclsyntax.TemplateExpr); ok && literal.IsStringLiteral() {
					value, _ := literal.Value(nil)
					rule, _ := netrule.Parse(value.AsString())
					present[rule] = true
				}
			}
		}
	}
	var items []string
	for _, given := range rules {
		// A guest chose these names, so they are checked again.
		rule, err := netrule.Parse(string(given))
		if err != nil {
			return nil, err
		}
		if !present[rule] {
			present[rule] = true
			items = append(items, quote(strings.TrimSuffix(string(rule), ":"+strconv.Itoa(netrule.DefaultPort))))
		}
	}
	return items, nil
}

func quote(text string) string { return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()) }

// addAttribute puts a line at the top of a block, first opening one that is written on one line.
func addAttribute(text []byte, block *hclsyntax.Block, line string) []byte {
	open, closing := block.OpenBraceRange.End, block.CloseBraceRange.Start
	if open.Line == closing.Line {
		inner := strings.TrimSpace(string(text[open.Byte:closing.Byte]))
		if inner != "" {
			line = inner + "\n  " + line
		}
		return slices.Concat(text[:open.Byte], []byte("\n  "+line+"\n"), text[closing.Byte:])
	}
	// Beside the last plain attribute is where a person would write it.
	after, indent := open.Byte, "  "
	for _, attribute := range block.Body.Attributes {
		at := attribute.SrcRange
		if at.End.Byte > after && (len(block.Body.Blocks) == 0 || at.End.Byte < block.Body.Blocks[0].TypeRange.Start.Byte) {
			after, indent = at.End.Byte, indentAt(text, at.Start.Byte)
		}
	}
	return insert(text, endOfLine(text, after), indent+line+"\n")
}

// endOfLine returns the offset past the line end that follows offset, and past any comment before it.
func endOfLine(text []byte, offset int) int {
	for {
		rest := bytes.TrimLeft(text[offset:], " \t")
		end := "\n"
		if bytes.HasPrefix(rest, []byte("/*")) {
			rest, end = rest[2:], "*/"
		}
		_, rest, _ = bytes.Cut(rest, []byte(end))
		if offset = len(text) - len(rest); end == "\n" {
			return offset
		}
	}
}

// appendItems follows the list's layout: an item a line if its bracket closes on a line of its own.
func appendItems(text []byte, tuple *hclsyntax.TupleConsExpr, items []string) []byte {
	closing := tuple.SrcRange.End.Byte - 1
	indent := indentAt(text, closing)
	lineStart := closing - len(indent)
	ownLine := lineStart > 0 && text[lineStart-1] == '\n'
	if len(tuple.Exprs) == 0 {
		if !ownLine {
			return insert(text, closing, strings.Join(items, ", "))
		}
		return insert(text, lineStart, lines(indent+"  ", items))
	}
	last := tuple.Exprs[len(tuple.Exprs)-1].Range()
	if !ownLine {
		return insert(text, last.End.Byte, ", "+strings.Join(items, ", "))
	}
	text = insert(text, lineStart, lines(indentAt(text, last.Start.Byte), items))
	tokens, _ := hclsyntax.LexExpression(text[last.End.Byte:lineStart], "", last.End)
	if !slices.ContainsFunc(tokens, func(t hclsyntax.Token) bool { return t.Type == hclsyntax.TokenComma }) {
		text = insert(text, last.End.Byte, ",")
	}
	return text
}

func lines(indent string, items []string) string {
	return indent + strings.Join(items, ",\n"+indent) + ",\n"
}

// indentAt returns the white space that starts the line on which offset lies.
func indentAt(text []byte, offset int) string {
	line := text[bytes.LastIndexByte(text[:offset], '\n')+1 : offset]
	return string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))])
}

func insert(text []byte, offset int, addition string) []byte {
	return slices.Concat(text[:offset], []byte(addition), text[offset:])
}
