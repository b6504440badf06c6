package view

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/mitchellh/go-wordwrap"

	"acq/kits/netrule"
	"acq/spec/check"
	"acq/spec/reach"
)

// A Check is all that `acq check` shows.
type Check struct{ check.Report }

// A group is the sandboxes that changed in the same way, as those of a for_each tend to.
type group struct {
	names   []string
	changes []check.Change
}

func (c Check) groups() []*group {
	var all []*group
	byChanges := map[string]*group{}
	for _, sandbox := range c.Sandboxes {
		key := fmt.Sprintf("%#v", sandbox.Changes)
		if byChanges[key] == nil {
			byChanges[key] = &group{changes: sandbox.Changes}
			all = append(all, byChanges[key])
		}
		byChanges[key].names = append(byChanges[key].names, "sandbox."+sandbox.Name)
	}
	return all
}

// title names the sandboxes, each passed through quote.
func (g *group) title(quote func(string) string) string {
	const most = 10
	var names []string
	for _, name := range g.names[:min(len(g.names), most)] {
		names = append(names, quote(name))
	}
	if len(g.names) > most {
		names = append(names, fmt.Sprintf("and %d more", len(g.names)-most))
	}
	return strings.Join(names, ", ")
}

func markOfEffect(effect reach.Effect) mark {
	return map[reach.Effect]mark{reach.Widens: {"+", red, "Widens"}, reach.Narrows: {"-", green, "Narrows"}, reach.Neutral: {"~", yellow, "Changes"}}[effect]
}

// wording says what changed, with each value passed through quote. A tier's hosts are left to the caller.
func wording(change check.Change, quote func(string) string) string {
	var words []string
	add := func(prefix, value string) {
		if value != "" {
			words = append(words, prefix+quote(value))
		}
	}
	add("", change.Subject)
	if change.From != "" && change.To != "" {
		words = append(words, quote(change.From)+" -> "+quote(change.To))
	} else {
		add("", cmp.Or(change.From, change.To))
	}
	if change.Kind == reach.Secret {
		add("sent to ", netrule.Join(change.Hosts))
	} else if len(change.Hosts) > 0 {
		words = append(words, "with "+count(len(change.Hosts), "host", "hosts"))
	}
	add("from ", change.Via)
	if change.Kind == reach.Incomparable {
		words = append(words, "differs between machines")
	}
	return strings.Join(words, " ")
}

func tierHosts(change check.Change) string {
	const width = 58 // Indented, it fills 80 columns.
	if change.Kind != reach.Tier {
		return ""
	}
	return wordwrap.WrapString(netrule.Join(change.Hosts), width)
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

func placeText(place check.Place) string {
	if place.Line == 0 {
		return place.File
	}
	return fmt.Sprintf("%s:%d", place.File, place.Line)
}

func pinText(pin check.Pin) string { return fmt.Sprintf("%s %q %s", pin.Kind, pin.Key, pin.Change) }

// Verdict is one sentence, which holds no text from the files.
func (c Check) Verdict() string {
	var parts []string
	if len(c.Errors) > 0 {
		parts = append(parts, count(len(c.Errors), "error", "errors"))
	}
	if c.Widened() > 0 {
		parts = append(parts, count(c.Widened(), "sandbox reaches", "sandboxes reach")+" more than at the base")
	} else if c.Base != nil {
		parts = append(parts, "no sandbox reaches more than at the base")
	}
	if len(c.Outdated) > 0 {
		parts = append(parts, count(len(c.Outdated), "update", "updates")+" for the lockfile")
	} else if c.Outdated != nil {
		parts = append(parts, "every pin is current")
	}
	verdict := "Check failed"
	if c.Passed() {
		verdict = "Check passed"
	}
	if len(parts) == 0 {
		return verdict + "."
	}
	return verdict + ": " + strings.Join(parts, "; ") + "."
}

// Text writes the report for people.
func (c Check) Text(to io.Writer, color Color) error {
	w := &strings.Builder{}
	if len(c.Errors) > 0 {
		fmt.Fprintln(w, c.Diagnostics.Render(bool(color), 0))
	}
	for _, warning := range c.Warnings {
		fmt.Fprintf(w, "%s %s\n", color.paint(yellow, "Warning:"), color.paint(bold, Line(warning.Summary)))
		if warning.File != "" {
			fmt.Fprintf(w, "  on %s\n", Line(placeText(warning.Place)))
		}
		fmt.Fprintf(w, "  %s\n\n", Line(warning.Detail))
	}
	if len(c.Sandboxes) > 0 {
		fmt.Fprintf(w, "Reach compared with %s (%.7s), where + widens and - narrows:\n\n", Line(c.Base.Ref), c.Base.Commit)
	}
	for _, g := range c.groups() {
		fmt.Fprintln(w, "  "+color.paint(bold, g.title(Line)))
		for _, change := range g.changes {
			m := markOfEffect(change.Effect)
			line := fmt.Sprintf("    %s %-12s  %s", color.paint(m.style, m.sign), change.Kind, wording(change, Line))
			if change.Effect == reach.Widens {
				line += "  # " + Line(placeText(change.Place))
			}
			fmt.Fprintln(w, strings.TrimRight(line, " "))
			for hosts := range strings.Lines(tierHosts(change)) {
				fmt.Fprintf(w, "%22s%s\n", "", strings.TrimSpace(hosts))
			}
		}
		fmt.Fprintln(w)
	}
	if len(c.Outdated) > 0 {
		fmt.Fprintln(w, "Pins that `acq lock --upgrade` would move:")
		for _, pin := range c.Outdated {
			fmt.Fprintln(w, "  ~ "+Line(pinText(pin)))
		}
		fmt.Fprintln(w)
	}
	_, err := io.WriteString(to, inert(w.String())+c.Verdict()+"\n")
	return err
}

// inert breaks what a CI runner would take for a command in its log: "::" at a line's start, and "##[" or "##vso[" anywhere.
func inert(text string) string {
	return regexp.MustCompile(`(?m)^([\s\pZ]*:)(:)|(##(?:vso)?)(\[)`).ReplaceAllString(text, `$1$3\$2$4`)
}

// GitHub writes a workflow command for each finding, and then the text, since GitHub shows only a step's first few.
func (c Check) GitHub(to io.Writer) error {
	w := bufio.NewWriter(to)
	message := strings.NewReplacer("%", "%25", "\n", "%0A")
	property := strings.NewReplacer("%", "%25", "\n", "%0A", ":", "%3A", ",", "%2C")
	annotate := func(level string, place check.Place, title, text string) {
		fmt.Fprintf(w, "::%s ", level)
		if place.File != "" {
			fmt.Fprintf(w, "file=%s,line=%d,", property.Replace(Clean(place.File)), max(place.Line, 1))
		}
		fmt.Fprintf(w, "title=%s::%s\n", property.Replace(Clean(title)), message.Replace(Clean(cmp.Or(text, title))))
	}
	for _, finding := range c.Errors {
		annotate("error", finding.Place, finding.Summary, finding.Detail)
	}
	for _, finding := range c.Warnings {
		annotate("warning", finding.Place, finding.Summary, finding.Detail)
	}
	level := "warning"
	if c.FailOnWiden {
		level = "error"
	}
	for _, g := range c.groups() {
		for _, change := range g.changes {
			if change.Effect == reach.Widens {
				annotate(level, change.Place, "Reach widens", strings.TrimSpace(fmt.Sprintf("%s: %s %s", g.title(Line), change.Kind, wording(change, Line))))
			}
		}
	}
	for _, pin := range c.Outdated {
		annotate("notice", pin.Place, "Pin could move", pinText(pin))
	}
	if err := c.Text(w, false); err != nil {
		return err
	}
	return w.Flush()
}

// Markdown writes the report for a pull request or a job's summary.
func (c Check) Markdown(to io.Writer) error {
	w := bufio.NewWriter(to)
	title := "acq check"
	if c.Project != "." {
		title += " in " + codeSpan(c.Project)
	}
	fmt.Fprintf(w, "### %s\n\n**%s**\n\n", title, c.Verdict())
	writeFindings(w, "Errors", c.Errors)
	writeFindings(w, "Warnings", c.Warnings)
	if len(c.Sandboxes) > 0 {
		fmt.Fprintf(w, "Reach compared with %s (`%.7s`):\n\n", codeSpan(c.Base.Ref), c.Base.Commit)
	}
	for _, g := range c.groups() {
		fmt.Fprintf(w, "#### %s\n\n", g.title(codeSpan))
		for _, change := range g.changes {
			verb, place := markOfEffect(change.Effect).verb, ""
			if change.Effect == reach.Widens {
				verb, place = "**"+verb+"**", " ("+codeSpan(placeText(change.Place))+")"
			}
			fmt.Fprintf(w, "- %s: %s%s\n", verb, strings.TrimSpace(string(change.Kind)+" "+wording(change, codeSpan)), place)
			if change.Kind == reach.Tier && len(change.Hosts) > 0 {
				fmt.Fprintf(w, "  <details><summary>Hosts</summary>\n\n  %s\n\n  </details>\n", codeSpan(netrule.Join(change.Hosts)))
			}
		}
		fmt.Fprintln(w)
	}
	var pins []string
	for _, pin := range c.Outdated {
		pins = append(pins, pinText(pin))
	}
	writeCodeList(w, "Pins that `acq lock --upgrade` would move", pins)
	return w.Flush()
}

func writeFindings(w io.Writer, title string, findings []check.Finding) {
	const width = 110
	if len(findings) > 0 {
		fmt.Fprintf(w, "#### %s\n\n", title)
	}
	for _, finding := range findings {
		heading := strings.TrimPrefix(Line(placeText(finding.Place))+": ", ": ") + finding.Summary
		fmt.Fprint(w, codeBlock("text", heading+"\n"+wordwrap.WrapString(finding.Detail, width)))
	}
}

// JSON writes the report for programs.
func (c Check) JSON(w io.Writer) error {
	return JSON(w, struct {
		FormatVersion int             `json:"format_version"`
		Passed        bool            `json:"passed"`
		Widened       bool            `json:"widened"`
		Errors        []check.Finding `json:"errors"`
		Warnings      []check.Finding `json:"warnings"`
		Base          *check.Base     `json:"base"`
		Sandboxes     []check.Sandbox `json:"sandboxes"`
		Outdated      []check.Pin     `json:"outdated"`
	}{
		1, c.Passed(), c.Widened() > 0, append([]check.Finding{}, c.Errors...), append([]check.Finding{}, c.Warnings...),
		c.Base, append([]check.Sandbox{}, c.Sandboxes...), append([]check.Pin{}, c.Outdated...),
	})
}
