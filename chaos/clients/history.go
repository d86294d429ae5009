package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"time"
)

// The columns of a row. An absent row or field reads as zeros, which no write stores.
const (
	token = iota // Overwritten with unique values.
	tally        // Each increment adds its own power of four, so one base-4 digit counts its effects.
	note         // Like token, but written only by SQL.
	columns
)

var columnNames = [columns]string{"token", "tally", "note"}

type values [columns]int64

const (
	incrementsPerRow = 31 // The base-4 digits of a positive int64.
	liveRows         = 96
	never            = time.Duration(math.MaxInt64)
	direct           = -1 // In place of a gateway's number: by SQL.
)

type action uint8

const (
	strongRead action = iota
	boundedRead
	set
	increment
)

func (a action) String() string {
	return [...]string{"strong read", "bounded read", "set", "increment"}[a]
}

// One request. Failed reads are not kept.
type operation struct {
	action   action
	gateway  int
	entry    string        // The one of the row's two keys that it used.
	from, to time.Duration // `to` is never for a write that may or may not take effect, at any time.
	column   int
	operand  int64
	// What a read returned. A write-through increment also sees the tally that it made.
	seen values
}

func (o *operation) isWrite() bool { return o.action == set || o.action == increment }

// Whether `seen` holds the effect of this write.
func (o *operation) showsIn(seen values) bool {
	if o.action == increment {
		return seen[tally]/o.operand%4 != 0
	}
	return seen[o.column] == o.operand
}

func (o *operation) String() string {
	what := fmt.Sprintf("%v %s %#x", o.action, columnNames[o.column], o.operand)
	if !o.isWrite() {
		what = o.action.String()
	}
	if !o.isWrite() || o.seen != (values{}) {
		what += fmt.Sprintf(" -> %#x", o.seen)
	}
	end := "unknown"
	if o.to != never {
		end = fmt.Sprintf("%.6f", o.to.Seconds())
	}
	return fmt.Sprintf("[%.6f, %s] %s: %s", o.from.Seconds(), end, o.route(), what)
}

func (o *operation) route() string {
	if o.gateway == direct {
		return "SQL"
	}
	return fmt.Sprintf("gateway %d, %s", o.gateway, o.entry)
}

type row struct {
	table      *table
	id         int
	increments int
	history    []*operation
}

func (r *row) String() string { return fmt.Sprintf("%s row %d", r.table.name, r.id) }

// A table's rows start absent. Each takes writes until its increments are used up, and then gives
// way to a new one: so first writes and cold misses keep coming, and each history stays short.
type table struct {
	name   string
	behind bool
	mutex  sync.Mutex // Also guards the rows.
	rows   []*row     // By id.
	live   [liveRows]*row
}

func newTable(name string, behind bool) *table {
	t := &table{name: name, behind: behind}
	for slot := range t.live {
		t.renew(slot)
	}
	return t
}

func (t *table) renew(slot int) {
	t.live[slot] = &row{table: t, id: len(t.rows)}
	t.rows = append(t.rows, t.live[slot])
}

// Skewed, so that some rows are fought over and others outlast several faults.
func pickSlot(random *rand.Rand) int { return random.IntN(1 + random.IntN(liveRows)) }

func (t *table) rowToRead(random *rand.Rand) *row {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if random.IntN(5) == 0 { // A copy that went stale at a row's last write stays stale.
		return t.rows[len(t.rows)-1-random.IntN(min(len(t.rows), 3*liveRows))]
	}
	return t.live[pickSlot(random)]
}

// Picks a row for a write, and gives an increment its amount.
func (t *table) rowToWrite(random *rand.Rand, write *operation) *row {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	slot := pickSlot(random)
	r := t.live[slot]
	if write.action == increment {
		write.operand = 1 << (2 * r.increments)
		if r.increments++; r.increments == incrementsPerRow {
			t.renew(slot)
		}
	}
	return r
}

func (r *row) record(o *operation) {
	r.table.mutex.Lock()
	defer r.table.mutex.Unlock()
	r.history = append(r.history, o)
}
