// Package blocks checks the shape of HCL files against a schema, and lays one file over another.
package blocks

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"acq/kits/suggest"
	"acq/spec/diag"
)

// A Schema describes one type of block.
type Schema struct {
	Type string
	// Label says what the block's one label is, such as "NAME". It is empty if there is none.
	Label string
	// Required and Optional are the attributes.
	Required, Optional []string
	Blocks             []Schema
	// Single allows one such block, without a label, in each file.
	Single bool
	// Open accepts any attribute, and gathers all such blocks into one.
	Open bool
}

// A Block holds what every file says under one type and label.
type Block struct {
	Type, Label string
	// At is the block's header, in the last file that has it.
	At hcl.Range
	// Attributes holds each attribute's definitions, one for each file that has it, in the files' order.
	Attributes map[string][]*hclsyntax.Attribute
	// Children are in the order written.
	Children []*Block

	schema *Schema
	named  map[[2]string]*Block
}

// Read merges the bodies of files: a block joins the earlier one of the same type and label.
func Read(schema Schema, problems *diag.List, files ...*hclsyntax.Body) *Block {
	root := &Block{schema: &schema}
	for _, body := range files {
		root.At = hcl.Range{Filename: body.SrcRange.Filename}
		root.merge(body, problems)
	}
	root.checkRequired(problems)
	return root
}

// Of returns the children of one type.
func (b *Block) Of(blockType string) []*Block {
	var found []*Block
	for _, child := range b.Children {
		if child.Type == blockType {
			found = append(found, child)
		}
	}
	return found
}

// Named returns the child of a type and label, or nil.
func (b *Block) Named(blockType, label string) *Block { return b.named[[2]string{blockType, label}] }

// Labels returns the labels of the children of one type.
func (b *Block) Labels(blockType string) []string {
	var labels []string
	for _, child := range b.Of(blockType) {
		labels = append(labels, child.Label)
	}
	return labels
}

// Last returns the definition of an attribute that replaces the others, or nil.
func (b *Block) Last(name string) *hclsyntax.Attribute {
	if all := b.Attributes[name]; len(all) > 0 {
		return all[len(all)-1]
	}
	return nil
}

// String names the block as it is written.
func (b *Block) String() string {
	if b.schema.Label == "" {
		return b.Type
	}
	return fmt.Sprintf("%s %q", b.Type, b.Label)
}

func (b *Block) merge(body *hclsyntax.Body, problems *diag.List) {
	if b.Attributes == nil {
		b.Attributes = make(map[string][]*hclsyntax.Attribute, len(body.Attributes))
	}
	for _, attribute := range InOrder(body.Attributes) {
		name, at := attribute.Name, attribute.NameRange
		switch earlier := b.Last(name); {
		case !b.schema.Open && !b.schema.hasAttribute(name):
			b.report(problems, at, "Unsupported argument", "An argument named %q is not expected here. %s", name, b.schema.hint(name))
		case earlier != nil && earlier.NameRange.Filename == at.Filename:
			b.report(problems, at, "Duplicate definition", "%q is already set on line %d. Remove or rename one of them.", name, earlier.NameRange.Start.Line)
		default:
			b.Attributes[name] = append(b.Attributes[name], attribute)
		}
	}
	for _, written := range body.Blocks {
		if child := b.child(written, problems); child != nil {
			child.At = written.DefRange()
			child.merge(written.Body, problems)
		}
	}
}

// child returns the block that written adds to, or nil if it is refused.
func (b *Block) child(written *hclsyntax.Block, problems *diag.List) *Block {
	schema := b.schema.block(written.Type)
	if schema == nil {
		b.report(problems, written.TypeRange, "Unsupported block type", "A block of type %q is not expected here. %s", written.Type, b.schema.hint(written.Type))
		return nil
	}
	at := written.DefRange()
	if len(written.Labels) != min(len(schema.Label), 1) {
		b.report(problems, at, "Wrong number of labels", "Write this block as: %s", schema.usage())
		return nil
	}
	child := &Block{Type: written.Type, Label: strings.Join(written.Labels, ""), schema: schema}
	if schema.Label != "" || schema.Single || schema.Open {
		key := [2]string{child.Type, child.Label}
		if earlier := b.named[key]; earlier != nil {
			if earlier.At.Filename == at.Filename && !schema.Open {
				b.report(problems, at, "Duplicate block", "%s is already declared on line %d. Remove or rename one of them.", earlier, earlier.At.Start.Line)
				return nil
			}
			return earlier
		}
		if b.named == nil {
			b.named = map[[2]string]*Block{}
		}
		b.named[key] = child
	}
	b.Children = append(b.Children, child)
	return child
}

func (b *Block) checkRequired(problems *diag.List) {
	for _, name := range b.schema.Required {
		if b.Last(name) == nil {
			b.report(problems, b.At, "Missing required argument", "The argument %q is required. Add: %s = …", name, name)
		}
	}
	for _, child := range b.Children {
		child.checkRequired(problems)
	}
}

func (b *Block) report(problems *diag.List, at hcl.Range, summary, detail string, args ...any) {
	problems.Add(diag.Problem{At: at, Summary: summary, Detail: fmt.Sprintf(detail, args...), Within: b.String()})
}

// InOrder returns attributes as they are written, so that errors do not depend on a map's order.
func InOrder(attributes hclsyntax.Attributes) []*hclsyntax.Attribute {
	ordered := make([]*hclsyntax.Attribute, 0, len(attributes))
	for _, attribute := range attributes {
		ordered = append(ordered, attribute)
	}
	slices.SortFunc(ordered, func(a, b *hclsyntax.Attribute) int { return a.SrcRange.Start.Byte - b.SrcRange.Start.Byte })
	return ordered
}

// Requires reports whether the attribute may not be left out.
func (b *Block) Requires(name string) bool { return slices.Contains(b.schema.Required, name) }

func (s *Schema) hasAttribute(name string) bool {
	return slices.Contains(s.Optional, name) || slices.Contains(s.Required, name)
}

func (s *Schema) block(blockType string) *Schema {
	for i := range s.Blocks {
		if s.Blocks[i].Type == blockType {
			return &s.Blocks[i]
		}
	}
	return nil
}

func (s *Schema) usage() string {
	if s.Label == "" {
		return s.Type + " { … }"
	}
	return fmt.Sprintf("%s %q { … }", s.Type, s.Label)
}

// hint also covers a block that is written as an argument, and the reverse.
func (s *Schema) hint(name string) string {
	known := slices.Concat(s.Required, s.Optional)
	if slices.Contains(known, name) {
		return fmt.Sprintf("It is an argument: write %s = …", name)
	}
	for _, block := range s.Blocks {
		if block.Type == name {
			return "It is a block: write " + block.usage()
		}
		known = append(known, block.Type)
	}
	return suggest.Hint(name, known)
}
