package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

// The kinds of violation.
const (
	notLinearizable = "not linearizable"
	undecided       = "too hard for Porcupine"
	pastBound       = "older than the bound"
	ownWriteMissed  = "misses its gateway's write"
	ahead           = "ahead of the database"
	neverWritten    = "shows what was not written"
	lost            = "write lost"
	doubled         = "write doubled"
)

type violation struct {
	Count   int    `json:"count"`
	Example string `json:"example"`
	History string `json:"history"` // Of the example's row.
}

type checker struct {
	bound      time.Duration
	violations map[string]*violation
}

// `final` is a SELECT made after every client had ended and the write-behind queue had drained.
func (c *checker) check(r *row, final *operation) {
	r.history = append(r.history, final)
	slices.SortFunc(r.history, func(a, b *operation) int { return cmp.Compare(a.from, b.from) })
	var writes []write
	for _, o := range r.history {
		if o.isWrite() {
			writes = append(writes, write{o, settled(o, r.history)})
		}
	}

	switch linearizable(r) {
	case porcupine.Illegal:
		c.report(notLinearizable, r)
	case porcupine.Unknown:
		c.report(undecided, r)
	}
	for _, o := range r.history {
		if o.action == boundedRead {
			c.checkBounded(r, o, writes)
		}
	}
	if !r.table.behind {
		c.checkNotAhead(r, writes)
	}
	c.checkFinal(r, final, writes)
}

type write struct {
	*operation
	settled time.Duration
}

func (c *checker) checkBounded(r *row, read *operation, writes []write) {
	sources, explained := explain(read, writes)
	if !explained {
		c.report(neverWritten, r, read)
		return
	}
	for _, w := range writes {
		if w.to >= read.from || !misses(read, sources, w) {
			continue
		}
		if w.to < read.from-c.bound {
			c.report(pastBound, r, w.operation, read)
			return
		}
		if w.gateway == read.gateway {
			c.report(ownWriteMissed, r, w.operation, read)
			return
		}
	}
}

// Once a bounded read has shown a write, SELECT and strong reads must show it too.
func (c *checker) checkNotAhead(r *row, writes []write) {
	witnesses := make([]*operation, len(writes))
	for _, read := range r.history {
		if read.isWrite() {
			continue
		}
		sources, _ := explain(read, writes)
		for i, w := range writes {
			switch witness := witnesses[i]; {
			case read.action == boundedRead:
				if w.showsIn(read.seen) && (witness == nil || read.to < witness.to) {
					witnesses[i] = read
				}
			case witness != nil && witness.to < read.from && read.from < w.to && misses(read, sources, w):
				c.report(ahead, r, w.operation, witness, read)
				return
			}
		}
	}
}

func (c *checker) checkFinal(r *row, final *operation, writes []write) {
	sources, _ := explain(final, writes)
	for _, w := range writes {
		if w.to != never && misses(final, sources, w) {
			c.report(lost, r, w.operation, final)
		}
		if w.action == increment && final.seen[tally]/w.operand%4 > 1 {
			c.report(doubled, r, w.operation, final)
		}
	}
}

// Finds the set that each column's value came from, if any, and tells whether writes that began
// before the read ended account for all that it shows, each counted once.
func explain(read *operation, writes []write) (sources [columns]*write, explained bool) {
	var sum values
	for i, w := range writes {
		if w.from <= read.to && w.showsIn(read.seen) {
			sum[w.column] += w.operand
			sources[w.column] = &writes[i]
		}
	}
	return sources, sum == read.seen
}

// Whether the read certainly shows its row as it was before `w`.
func misses(read *operation, sources [columns]*write, w write) bool {
	if w.action == increment {
		return !w.showsIn(read.seen)
	}
	source := sources[w.column]
	return source == nil || source.settled < w.from
}

func (c *checker) report(kind string, r *row, evidence ...*operation) {
	if c.violations[kind] == nil {
		c.violations[kind] = &violation{Example: describe(r, evidence), History: describe(r, r.history)}
	}
	c.violations[kind].Count++
}

func describe(r *row, operations []*operation) string {
	var text strings.Builder
	fmt.Fprint(&text, r)
	for _, o := range operations {
		fmt.Fprint(&text, "\n  ", o)
	}
	return text.String()
}
