package view

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"acq/apply"
)

// Progress shows an engine's events: on a terminal as one live line for each sandbox at work, elsewhere as plain lines.
type Progress struct {
	To    io.Writer
	Color Color
	// Size returns the terminal's size. It is nil if there is none.
	Size func() (columns, rows int)

	mutex  sync.Mutex
	active []activity
	drawn  int
	redraw *time.Timer
}

type activity struct {
	sandbox, text string
	since         time.Time
}

// Report shows an event.
func (p *Progress) Report(event apply.Event) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	text := Line(event.Text)
	i := slices.IndexFunc(p.active, func(a activity) bool { return a.sandbox == event.Sandbox })
	switch {
	case event.Kind == apply.Working && i < 0:
		p.active = append(p.active, activity{event.Sandbox, text, time.Now()})
	case event.Kind == apply.Working:
		p.active[i].text = text
	case event.Kind != apply.Notice && i >= 0:
		text += " in " + elapsed(p.active[i].since)
		p.active = slices.Delete(p.active, i, i+1)
	}
	if style, ends := map[apply.EventKind]string{apply.Succeeded: green, apply.Failed: red}[event.Kind]; ends {
		text = p.Color.paint(style, text)
	}
	line := fmt.Sprintf("sandbox.%s: %s\n", event.Sandbox, text)
	switch {
	case p.Size == nil:
		fmt.Fprint(p.To, line)
	case event.Kind == apply.Working:
		p.draw("")
	default:
		p.draw(line)
	}
}

// Say shows a line that is about no one sandbox.
func (p *Progress) Say(text string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.Size == nil {
		fmt.Fprintln(p.To, Line(text))
	} else {
		p.draw(Line(text) + "\n")
	}
}

const wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"

// draw replaces the live lines, and puts lasting above them.
func (p *Progress) draw(lasting string) {
	columns, rows := p.Size()
	var frame strings.Builder
	if p.drawn > 0 {
		fmt.Fprintf(&frame, "\r\x1b[%dA\x1b[J", p.drawn)
	}
	frame.WriteString(lasting)
	p.drawn = min(len(p.active), max(rows-2, 1))
	for _, a := range p.active[:p.drawn] {
		line := []rune(fmt.Sprintf("sandbox.%s: [%ds] %s", a.sandbox, int(time.Since(a.since).Seconds()), a.text))
		if fits := max(columns-1, 2); len(line) > fits {
			line = append(line[:fits-1], '…')
		}
		// A wide character takes two columns, and a line that wrapped would not be erased.
		frame.WriteString(wrapOff + string(line) + wrapOn + "\n")
	}
	fmt.Fprint(p.To, frame.String())
	if p.redraw != nil {
		p.redraw.Stop()
	}
	if p.drawn > 0 {
		p.redraw = time.AfterFunc(time.Second, func() {
			p.mutex.Lock()
			defer p.mutex.Unlock()
			p.draw("")
		})
	}
}

func elapsed(since time.Time) string {
	duration := time.Since(since)
	if duration > time.Second {
		return duration.Round(100 * time.Millisecond).String()
	}
	return duration.Round(time.Millisecond).String()
}
